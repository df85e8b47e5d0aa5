from tokengraft._cli import main

main()
