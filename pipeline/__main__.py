from visemic.cli import main

main()
