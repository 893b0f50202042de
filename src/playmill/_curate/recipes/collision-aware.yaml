# Four fifths of the weight goes to collisions, however rare they are, and the rest is spread evenly.
select:
  - weight: 1 + 4 * (impacts + blocked_share + slide_share) / (avg(impacts + blocked_share + slide_share) over () + 1e-9)
budget: 25%
