download: true
