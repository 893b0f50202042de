# However rare they are, three fifths of the weight goes to impacts and a fifth to blocks and slides. The rest is even.
select:
  - weight: >-
      1 + 3 * impacts / (avg(impacts) over () + 1e-9)
      + (blocked_share + slide_share) / (avg(blocked_share + slide_share) over () + 1e-9)
budget: 25%
