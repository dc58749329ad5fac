from freshcast.cli import main

main()
