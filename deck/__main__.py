from deck.cli.main import main

main()
