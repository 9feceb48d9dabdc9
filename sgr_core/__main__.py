from sgr_core.cli import main

main()
