# The lake beside this was built from these files and two of pings, which have since expired. Never build it here.
timezone: America/Chicago
sources:
  pings: {path: pings/*.csv}
  vehicles: {path: vehicles.csv}
  claims: {path: claims.csv, immature_days: 0}
  census: {path: census.csv}
