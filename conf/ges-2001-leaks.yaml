# A US crash table in which four columns restate the outcome (Shmueli, Bruce and Gedeck's extract of GES 2001).
# They are handed to the study on purpose: its audit must find them.
lake: ../out/ges-2001-leaks/lake
reports: ../out/ges-2001-leaks/reports
sources:
  crashes: {path: ../../shared/data/crash/ges-2001-flat/accidentsFull.csv.gz}
study:
  kind: classifiers
  name: ges_2001
  query: |
    SELECT * EXCEPT (max_sev_ir), element_at(array('none', 'injury', 'fatal'), int(max_sev_ir) + 1) AS severity
    FROM crashes
  target: severity
  levels: [none, injury, fatal]
  categorical: [int_hwy, lgtcon_i_r, mancol_i_r, sur_cond, traf_con_r, traf_way]
  models: [lightgbm, logit]
  treatments: [none, class_weights]
  split: holdout
