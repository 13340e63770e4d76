from pemfc_embedded.cli import main

main()
