# Four fifths of the weight goes to impacts, however rare they are, and the rest is spread evenly.
select:
  - weight: 1 + 4 * impacts / (avg(impacts) over () + 1e-9)
budget: 25%
