from bayeslimits.cli.main import main

main()
