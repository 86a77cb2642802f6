from lonlab.cli import main

main()
