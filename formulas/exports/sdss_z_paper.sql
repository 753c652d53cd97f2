-- Written by galaxy-annotator 0.2.0.
-- Redshift formula sdss-z-paper (blend, id 50bf62f0abd9)
--   Population: SDSS main sample, r < 17.8.
--   Limits: It is short enough to print, and so less accurate than sdss-main-z. Fainter galaxies
--       lie beyond its redshifts.
--   Credit: Data: SDSS, from the sample in blanton144/kcorrect.
--   Magnitudes: asinh AB magnitudes in u, g, r, i, z, dereddened, model
--   Valid range: 11.99 <= mag_r <= 18.38, -1.08 <= mag_u - mag_g <= 8.79, 0.07 <= mag_g - mag_r <=
--       2.34, -0.12 <= mag_r - mag_i <= 0.79, -0.22 <= mag_i - mag_z <= 0.77, 13.3 <= mag_r <=
--       18.04, distance <= 32, 0.0101 <= redshift <= 0.583
--   Held-out accuracy: n 1593, rms 0.0207, nmad 0.0135, bias 8.9e-05, outlier_fraction 0.000628,
--       beyond_0.1 0.00251, mae 0.0139, coverage_68 0.683
-- Reads
--   magnitude: u=modelMag_u, g=modelMag_g, r=modelMag_r, i=modelMag_i, z=modelMag_z
--   extinction: u=extinction_u, g=extinction_g, r=extinction_r, i=extinction_i, z=extinction_z
--   condition: type
-- Units
--   magnitude: AB magnitudes
--   extinction: magnitudes
-- Gives
--   z_phot: photometric redshift
-- Dialect: tsql.
-- This is the bare formula. WHERE keeps the galaxies that are measured and inside its range.
SELECT
  -0.44129E0 * t.[modelMag_r] + 0.44129E0 * t.[extinction_r] + 0.252E0 * t.[modelMag_g]
      - 0.252E0 * t.[extinction_g] + 0.069E0 * t.[modelMag_i] - 0.069E0 * t.[extinction_i]
      + 0.128E0 * t.[modelMag_z] - 0.128E0 * t.[extinction_z]
      + (EXP(17.6E0 * t.[modelMag_g] - 17.6E0 * t.[extinction_g] - 17.6E0 * t.[modelMag_r]
          + 17.6E0 * t.[extinction_r] - 15.0E0) * (0.279E0 * t.[modelMag_r]
          - 0.279E0 * t.[extinction_r] - 0.279E0 * t.[modelMag_i] + 0.279E0 * t.[extinction_i]
          - 0.123E0) + EXP(25.0E0 * t.[modelMag_g] - 25.0E0 * t.[extinction_g]
          - 80.2E0 * t.[modelMag_r] + 80.2E0 * t.[extinction_r] + 55.2E0 * t.[modelMag_i]
          - 55.2E0 * t.[extinction_i]) * (-0.156E0 * t.[modelMag_g] + 0.156E0 * t.[extinction_g]
          + 0.55E0 * t.[modelMag_r] - 0.55E0 * t.[extinction_r] - 0.394E0 * t.[modelMag_i]
          + 0.394E0 * t.[extinction_i])
        + EXP(-4.8E0 * t.[modelMag_g] + 4.8E0 * t.[extinction_g] + 14.08E0 * t.[modelMag_r]
          - 14.08E0 * t.[extinction_r] - 9.28E0 * t.[modelMag_i]
          + 9.28E0 * t.[extinction_i]) * (-0.218E0 * t.[modelMag_g] + 0.218E0 * t.[extinction_g]
          + 0.507E0 * t.[modelMag_r] - 0.507E0 * t.[extinction_r] - 0.289E0 * t.[modelMag_i]
          + 0.289E0 * t.[extinction_i]) - 0.743E0 * t.[modelMag_g] + 0.743E0 * t.[extinction_g]
        + 2.163E0 * t.[modelMag_r] - 2.163E0 * t.[extinction_r] - 1.42E0 * t.[modelMag_i]
        + 1.42E0 * t.[extinction_i]
        + EXP(71.6E0 * t.[modelMag_i] - 71.6E0 * t.[extinction_i] - 71.6E0 * t.[modelMag_z]
          + 71.6E0 * t.[extinction_z] - 23.8E0) * (0.0123E0 * t.[modelMag_r]
          - 0.0123E0 * t.[extinction_r] - 0.2091E0)
        + EXP(CASE WHEN -21.56E0 * t.[modelMag_r] + 21.56E0 * t.[extinction_r]
            - 11.8E0 * t.[modelMag_u] + 11.8E0 * t.[extinction_u] + 30.6E0 * t.[modelMag_g]
            - 30.6E0 * t.[extinction_g] + 46.92E0 < -80.0E0 THEN -80.0E0
            ELSE -21.56E0 * t.[modelMag_r] + 21.56E0 * t.[extinction_r] - 11.8E0 * t.[modelMag_u]
            + 11.8E0 * t.[extinction_u] + 30.6E0 * t.[modelMag_g] - 30.6E0 * t.[extinction_g]
            + 46.92E0 END) * (-0.27E0 * t.[modelMag_g] + 0.27E0 * t.[extinction_g]
          + 0.727E0 * t.[modelMag_r] - 0.727E0 * t.[extinction_r] - 0.457E0 * t.[modelMag_i]
          + 0.457E0 * t.[extinction_i])
        + EXP(-7.56E0 * t.[modelMag_u] + 7.56E0 * t.[extinction_u] + 22.76E0 * t.[modelMag_g]
          - 22.76E0 * t.[extinction_g] - 15.2E0 * t.[modelMag_r]
          + 15.2E0 * t.[extinction_r]) * (-0.0926E0 * t.[modelMag_u] + 0.0926E0 * t.[extinction_u]
          + 0.0926E0 * t.[modelMag_g] - 0.0926E0 * t.[extinction_g]
          + 0.205E0)) / (EXP(17.6E0 * t.[modelMag_g] - 17.6E0 * t.[extinction_g]
          - 17.6E0 * t.[modelMag_r] + 17.6E0 * t.[extinction_r] - 15.0E0)
        + EXP(25.0E0 * t.[modelMag_g] - 25.0E0 * t.[extinction_g] - 80.2E0 * t.[modelMag_r]
          + 80.2E0 * t.[extinction_r] + 55.2E0 * t.[modelMag_i] - 55.2E0 * t.[extinction_i])
        + EXP(-4.8E0 * t.[modelMag_g] + 4.8E0 * t.[extinction_g] + 14.08E0 * t.[modelMag_r]
          - 14.08E0 * t.[extinction_r] - 9.28E0 * t.[modelMag_i] + 9.28E0 * t.[extinction_i])
        + EXP(71.6E0 * t.[modelMag_i] - 71.6E0 * t.[extinction_i] - 71.6E0 * t.[modelMag_z]
          + 71.6E0 * t.[extinction_z] - 23.8E0)
        + EXP(CASE WHEN -21.56E0 * t.[modelMag_r] + 21.56E0 * t.[extinction_r]
            - 11.8E0 * t.[modelMag_u] + 11.8E0 * t.[extinction_u] + 30.6E0 * t.[modelMag_g]
            - 30.6E0 * t.[extinction_g] + 46.92E0 < -80.0E0 THEN -80.0E0
            ELSE -21.56E0 * t.[modelMag_r] + 21.56E0 * t.[extinction_r] - 11.8E0 * t.[modelMag_u]
            + 11.8E0 * t.[extinction_u] + 30.6E0 * t.[modelMag_g] - 30.6E0 * t.[extinction_g]
            + 46.92E0 END) + EXP(-7.56E0 * t.[modelMag_u] + 7.56E0 * t.[extinction_u]
          + 22.76E0 * t.[modelMag_g] - 22.76E0 * t.[extinction_g] - 15.2E0 * t.[modelMag_r]
          + 15.2E0 * t.[extinction_r]) + 1.0E0) - 0.13107E0 AS z_phot
FROM [PhotoObj] AS t
WHERE t.[modelMag_u] > 0
  AND t.[modelMag_u] < 35
  AND t.[extinction_u] > -1
  AND t.[extinction_u] < 90
  AND t.[modelMag_g] > 0
  AND t.[modelMag_g] < 35
  AND t.[extinction_g] > -1
  AND t.[extinction_g] < 90
  AND t.[modelMag_r] > 0
  AND t.[modelMag_r] < 35
  AND t.[extinction_r] > -1
  AND t.[extinction_r] < 90
  AND t.[modelMag_i] > 0
  AND t.[modelMag_i] < 35
  AND t.[extinction_i] > -1
  AND t.[extinction_i] < 90
  AND t.[modelMag_z] > 0
  AND t.[modelMag_z] < 35
  AND t.[extinction_z] > -1
  AND t.[extinction_z] < 90
  AND t.[type] = 3
  AND CAST(t.[modelMag_r] AS FLOAT) - t.[extinction_r] - 17.0E0 BETWEEN -5.01E0 AND 1.38E0
  AND CAST(t.[modelMag_r] AS FLOAT) - t.[extinction_r] - 18.04E0 BETWEEN -4.74E0 AND 0.0E0
  AND CAST(t.[modelMag_g] AS FLOAT) - t.[extinction_g] - t.[modelMag_r]
      + t.[extinction_r] BETWEEN 0.07E0 AND 2.34E0
  AND CAST(t.[modelMag_u] AS FLOAT) - t.[extinction_u] - t.[modelMag_g]
      + t.[extinction_g] BETWEEN -1.08E0 AND 8.79E0
  AND CAST(t.[modelMag_r] AS FLOAT) - t.[extinction_r] - t.[modelMag_i]
      + t.[extinction_i] BETWEEN -0.12E0 AND 0.79E0
  AND CAST(t.[modelMag_i] AS FLOAT) - t.[extinction_i] - t.[modelMag_z]
      + t.[extinction_z] BETWEEN -0.22E0 AND 0.77E0
  AND POWER(0.58E0 * t.[modelMag_r] - 0.58E0 * t.[extinction_r] - 0.63E0 * t.[modelMag_u]
        + 0.63E0 * t.[extinction_u] - 2.16E0 * t.[modelMag_g] + 2.16E0 * t.[extinction_g]
        + 22.6E0 * t.[modelMag_i] - 22.6E0 * t.[extinction_i] - 20.3E0 * t.[modelMag_z]
        + 20.3E0 * t.[extinction_z] - 3.058E0, 2)
      + POWER(26.36E0 * t.[modelMag_r] - 26.36E0 * t.[extinction_r] + 0.12E0 * t.[modelMag_u]
        - 0.12E0 * t.[extinction_u] - 4.58E0 * t.[modelMag_g] + 4.58E0 * t.[extinction_g]
        - 22.1E0 * t.[modelMag_i] + 22.1E0 * t.[extinction_i] - 2.262E0, 2)
      + POWER(-6.71E0 * t.[modelMag_r] + 6.71E0 * t.[extinction_r] - 1.95E0 * t.[modelMag_u]
        + 1.95E0 * t.[extinction_u] + 7.98E0 * t.[modelMag_g] - 7.98E0 * t.[extinction_g] + 9.129E0,
        2) + POWER(-0.18E0 * t.[modelMag_r] + 0.18E0 * t.[extinction_r] + 2.48E0 * t.[modelMag_u]
        - 2.48E0 * t.[extinction_u] - 2.48E0 * t.[modelMag_g] + 2.48E0 * t.[extinction_g] - 1.298E0,
        2) + POWER(1.23E0 * t.[modelMag_r] - 1.23E0 * t.[extinction_r] - 20.361E0, 2) <= 32.0E0
  AND -0.44129E0 * t.[modelMag_r] + 0.44129E0 * t.[extinction_r] + 0.252E0 * t.[modelMag_g]
      - 0.252E0 * t.[extinction_g] + 0.069E0 * t.[modelMag_i] - 0.069E0 * t.[extinction_i]
      + 0.128E0 * t.[modelMag_z] - 0.128E0 * t.[extinction_z]
      + (EXP(17.6E0 * t.[modelMag_g] - 17.6E0 * t.[extinction_g] - 17.6E0 * t.[modelMag_r]
          + 17.6E0 * t.[extinction_r] - 15.0E0) * (0.279E0 * t.[modelMag_r]
          - 0.279E0 * t.[extinction_r] - 0.279E0 * t.[modelMag_i] + 0.279E0 * t.[extinction_i]
          - 0.123E0) + EXP(25.0E0 * t.[modelMag_g] - 25.0E0 * t.[extinction_g]
          - 80.2E0 * t.[modelMag_r] + 80.2E0 * t.[extinction_r] + 55.2E0 * t.[modelMag_i]
          - 55.2E0 * t.[extinction_i]) * (-0.156E0 * t.[modelMag_g] + 0.156E0 * t.[extinction_g]
          + 0.55E0 * t.[modelMag_r] - 0.55E0 * t.[extinction_r] - 0.394E0 * t.[modelMag_i]
          + 0.394E0 * t.[extinction_i])
        + EXP(-4.8E0 * t.[modelMag_g] + 4.8E0 * t.[extinction_g] + 14.08E0 * t.[modelMag_r]
          - 14.08E0 * t.[extinction_r] - 9.28E0 * t.[modelMag_i]
          + 9.28E0 * t.[extinction_i]) * (-0.218E0 * t.[modelMag_g] + 0.218E0 * t.[extinction_g]
          + 0.507E0 * t.[modelMag_r] - 0.507E0 * t.[extinction_r] - 0.289E0 * t.[modelMag_i]
          + 0.289E0 * t.[extinction_i]) - 0.743E0 * t.[modelMag_g] + 0.743E0 * t.[extinction_g]
        + 2.163E0 * t.[modelMag_r] - 2.163E0 * t.[extinction_r] - 1.42E0 * t.[modelMag_i]
        + 1.42E0 * t.[extinction_i]
        + EXP(71.6E0 * t.[modelMag_i] - 71.6E0 * t.[extinction_i] - 71.6E0 * t.[modelMag_z]
          + 71.6E0 * t.[extinction_z] - 23.8E0) * (0.0123E0 * t.[modelMag_r]
          - 0.0123E0 * t.[extinction_r] - 0.2091E0)
        + EXP(CASE WHEN -21.56E0 * t.[modelMag_r] + 21.56E0 * t.[extinction_r]
            - 11.8E0 * t.[modelMag_u] + 11.8E0 * t.[extinction_u] + 30.6E0 * t.[modelMag_g]
            - 30.6E0 * t.[extinction_g] + 46.92E0 < -80.0E0 THEN -80.0E0
            ELSE -21.56E0 * t.[modelMag_r] + 21.56E0 * t.[extinction_r] - 11.8E0 * t.[modelMag_u]
            + 11.8E0 * t.[extinction_u] + 30.6E0 * t.[modelMag_g] - 30.6E0 * t.[extinction_g]
            + 46.92E0 END) * (-0.27E0 * t.[modelMag_g] + 0.27E0 * t.[extinction_g]
          + 0.727E0 * t.[modelMag_r] - 0.727E0 * t.[extinction_r] - 0.457E0 * t.[modelMag_i]
          + 0.457E0 * t.[extinction_i])
        + EXP(-7.56E0 * t.[modelMag_u] + 7.56E0 * t.[extinction_u] + 22.76E0 * t.[modelMag_g]
          - 22.76E0 * t.[extinction_g] - 15.2E0 * t.[modelMag_r]
          + 15.2E0 * t.[extinction_r]) * (-0.0926E0 * t.[modelMag_u] + 0.0926E0 * t.[extinction_u]
          + 0.0926E0 * t.[modelMag_g] - 0.0926E0 * t.[extinction_g]
          + 0.205E0)) / (EXP(17.6E0 * t.[modelMag_g] - 17.6E0 * t.[extinction_g]
          - 17.6E0 * t.[modelMag_r] + 17.6E0 * t.[extinction_r] - 15.0E0)
        + EXP(25.0E0 * t.[modelMag_g] - 25.0E0 * t.[extinction_g] - 80.2E0 * t.[modelMag_r]
          + 80.2E0 * t.[extinction_r] + 55.2E0 * t.[modelMag_i] - 55.2E0 * t.[extinction_i])
        + EXP(-4.8E0 * t.[modelMag_g] + 4.8E0 * t.[extinction_g] + 14.08E0 * t.[modelMag_r]
          - 14.08E0 * t.[extinction_r] - 9.28E0 * t.[modelMag_i] + 9.28E0 * t.[extinction_i])
        + EXP(71.6E0 * t.[modelMag_i] - 71.6E0 * t.[extinction_i] - 71.6E0 * t.[modelMag_z]
          + 71.6E0 * t.[extinction_z] - 23.8E0)
        + EXP(CASE WHEN -21.56E0 * t.[modelMag_r] + 21.56E0 * t.[extinction_r]
            - 11.8E0 * t.[modelMag_u] + 11.8E0 * t.[extinction_u] + 30.6E0 * t.[modelMag_g]
            - 30.6E0 * t.[extinction_g] + 46.92E0 < -80.0E0 THEN -80.0E0
            ELSE -21.56E0 * t.[modelMag_r] + 21.56E0 * t.[extinction_r] - 11.8E0 * t.[modelMag_u]
            + 11.8E0 * t.[extinction_u] + 30.6E0 * t.[modelMag_g] - 30.6E0 * t.[extinction_g]
            + 46.92E0 END) + EXP(-7.56E0 * t.[modelMag_u] + 7.56E0 * t.[extinction_u]
          + 22.76E0 * t.[modelMag_g] - 22.76E0 * t.[extinction_g] - 15.2E0 * t.[modelMag_r]
          + 15.2E0 * t.[extinction_r]) + 1.0E0) - 0.13107E0 BETWEEN 0.0101E0 AND 0.583E0
