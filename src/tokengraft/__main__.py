from tokengraft._cli import command

command()
