# The fastest fifth of the corpus makes up three fifths of the selection.
select:
  - rare: movement_speed > quantile_cont(movement_speed, 0.8) over ()
    rate: 0.6
budget: 25%
