crowds: 150
