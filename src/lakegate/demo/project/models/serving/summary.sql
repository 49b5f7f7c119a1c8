/* lakegate
description: Consumption by region and month
partition_by: period
checks:
  - name: steady
    drift: sum(m3)
    per: region
    within: 50%
*/
select region, period, sum(m3)::bigint as m3
from refined.consumption
group by all
