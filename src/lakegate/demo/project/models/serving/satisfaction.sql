select agent_id, count(*) as surveys, round(avg(score), 2) as score
from refined.surveys
group by all
