subdir('double')
subdir('job')
