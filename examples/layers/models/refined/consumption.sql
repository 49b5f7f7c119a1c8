/* lakegate
description: Cubic metres used by each subscriber in each month
checks:
  - name: row_count
    drift: count(*)
    within: 5%
    against: published
  - name: negative
    expect: m3 >= 0
*/
select later.subscriber, later.period, later.region, later.type, later.index, later.unit,
       later.index - earlier.index as m3
from refined.readings later
join refined.readings earlier
  on earlier.subscriber = later.subscriber
 and earlier.period[6:]::int = later.period[6:]::int - 1
