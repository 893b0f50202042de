# As much of each kind of play as of any other: slow and fast aim, simple and busy input, slow and fast travel.
select:
  - coverage: [aim_speed, input_entropy, movement_speed]
    bins: 4
budget: 25%
