subdir('cli')
subdir('examples')
