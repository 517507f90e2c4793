from pyspatial.cli import main

main()
