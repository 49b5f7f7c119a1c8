/* lakegate
description: Consumption by region and month
partition_by: period
checks:
  - name: steady
    drift: avg(m3)    # a mean, since a sum would fall whenever one district is absent
    within: 50%
*/
select region, period, sum(m3)::bigint as m3
from refined.consumption
group by all
