def main() -> None:
    try:
        from deck.cli.main import main as run

        run()
    except KeyboardInterrupt:  # before click is there to take it
        raise SystemExit(130) from None


if __name__ == "__main__":
    main()
