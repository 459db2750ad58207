# Freight bookings of Indian delivery trucks: one row per trip, and no pings.
lake: ../out/india-truck-trips/lake
timezone: Asia/Kolkata
sources:
  trips:
    path: ../../shared/data/telematics/india-truck-trips/delivery_truck_trips.csv.gz
    columns:
      vehicle_id: vehicle_no
      start_time: trip_start_date
      end_time: trip_end_date
      distance: TRANSPORTATION_DISTANCE_IN_KM
    times: booking           # the median is 84 hours
    max_refused_share: 0.2   # a tenth of the rows have no distance
