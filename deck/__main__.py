import gc

GC_THRESHOLDS = 20_000, 20, 200  # imports and events make many objects, and next to no cycles


def main() -> None:
    gc.set_threshold(*GC_THRESHOLDS)
    try:
        from deck.cli.main import main as run

        run()
    except KeyboardInterrupt:  # before click is there to take it
        raise SystemExit(130) from None
    finally:
        gc.freeze()  # or Python looks through everything for cycles as it exits


if __name__ == "__main__":
    main()
