select district, count(*) as surveys, round(avg(rating), 2) as rating
from refined.surveys
group by district
