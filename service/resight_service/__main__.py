from resight_service.cli import main

main()
