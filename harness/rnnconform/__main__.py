from rnnconform.cli import main

main()
