profiles: {}
