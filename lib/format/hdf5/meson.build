
subdir('scan')
