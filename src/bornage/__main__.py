from bornage.cli import main

main()
