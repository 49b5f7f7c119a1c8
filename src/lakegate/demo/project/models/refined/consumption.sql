/* lakegate
description: Cubic metres used by each subscriber in each month
partition_by: period
lookback: 1
checks:
  - name: not_negative
    expect: m3 >= 0
*/
select subscriber, period, region,
       index - lag(index) over (partition by subscriber order by period) as m3
from refined.readings
qualify m3 is not null
