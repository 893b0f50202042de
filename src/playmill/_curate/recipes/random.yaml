# No preference: the yardstick for the others.
select: []
budget: 25%
