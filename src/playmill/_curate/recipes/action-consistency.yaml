# The windows in which the picture answers the movement keys most strongly. Those where it contradicts them come last.
select:
  - top: shift_per_action * if(verdict = 'inconsistent', 0, 1)
budget: 25%
