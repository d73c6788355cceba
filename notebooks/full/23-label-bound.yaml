crowds: 400
