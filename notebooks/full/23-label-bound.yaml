crowds: 60
