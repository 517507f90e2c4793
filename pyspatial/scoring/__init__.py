"""How closely an estimated camera path follows a target."""
