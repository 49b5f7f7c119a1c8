select region, round(avg(m3), 2) as m3
from serving.summary
group by all
