
subdir('tfjs')
