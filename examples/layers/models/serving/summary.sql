/* lakegate
description: Consumption by region and month
checks:
  - name: distribution
    drift: sum(m3)
    per: [region, period]
    within: 25%
    against: published
*/
select region, period, sum(m3)::bigint as m3
from refined.consumption
group by all
