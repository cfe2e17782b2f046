from drcompile.cli.app import main

main()
