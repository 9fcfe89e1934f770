name: boston
description: >-
  House prices in 506 census tracts around Boston in 1970 (Harrison and Rubinfeld, 1978). MEDV is the median value of
  a home in thousands of dollars, capped at 50. RM is rooms per dwelling, LSTAT the percentage of residents of lower
  status, CRIM the crime rate, NOX nitric oxide in the air, DIS the distance to centres of employment, and INDUS the
  share of land in non-retail business. Column B is left out by default, because its authors built it on the assumption
  that racial segregation raises house prices.
target: MEDV
drop: [B]
