-- Written by galaxy-annotator 0.2.0.
-- Redshift formula gaz-2slaq (gaz, id 13435c55743c)
--   Caution: These are the papers 20 terms with coefficients fitted anew: its printed ones are
--       unusable.
--   Population: Luminous red galaxies of the 2SLAQ survey: i < 20 and 0.4 < z < 0.7.
--   Limits: Select such galaxies first. Any galaxy with their colours and brightness is given a
--       redshift from 0.4 to 0.7. That the training magnitudes are dereddened model magnitudes is
--       inferred from the samples colour cuts.
--   Credit: Terms: Hogan, Fairbairn and Seeburn (2015), arXiv:1412.5997. Data: 2SLAQ (Cannon et al.
--       2006) with SDSS DR7 photometry, as split in rbrthogan/GAz.
--   Magnitudes: asinh AB magnitudes in u, g, r, i, z, dereddened, model
--   Valid range: 17.6 <= mag_i <= 20, -2.67 <= mag_u - mag_g <= 6.17, 0.64 <= mag_g - mag_r <=
--       3.22, 0.49 <= mag_r - mag_i <= 1.58, -0.77 <= mag_i - mag_z <= 0.97, 18.1 <= mag_i <= 20,
--       distance <= 22.9, 0.4 <= redshift <= 0.699
--   Held-out accuracy: n 3147, rms 0.0426, nmad 0.0232, bias 0.00252, outlier_fraction 0.000318,
--       beyond_0.1 0.0305, mae 0.0318, coverage_68 0.68
-- Reads
--   magnitude: u=modelMag_u, g=modelMag_g, r=modelMag_r, i=modelMag_i, z=modelMag_z
--   magnitude error: u=modelMagErr_u, g=modelMagErr_g, r=modelMagErr_r, i=modelMagErr_i,
--       z=modelMagErr_z
--   extinction: u=extinction_u, g=extinction_g, r=extinction_r, i=extinction_i, z=extinction_z
--   condition: type
-- Units
--   magnitude: AB magnitudes
--   magnitude error, extinction: magnitudes
-- Gives
--   z_phot: photometric redshift
--   z_phot_err: 68 per cent half-width of the redshift
--   z_phot_flag: redshift flag bits
-- Flag bits (with 1, 8 or 16 there is no value)
--   1: an input is missing
--   2: a band is undetected, and its limit stands in
--   4: a little outside the training range, or an error is unusable
--   8: far outside the training range
--   16: not a galaxy, or not selected
--   32: z_phot filled a gap in the redshift column
--   64: the value does without a missing band
-- Dialect: tsql.
-- A row that gets no value has NULL, and its flag says why.
-- Stage 11 of 11: the results
SELECT
  CASE WHEN z_usable = 1 THEN z_fit END AS z_phot,
  CASE WHEN z_usable = 1 THEN EXP(CASE WHEN log_gain_part < -0.8E0 THEN -0.8E0
            ELSE CASE WHEN log_gain_part > 2.2E0 THEN 2.2E0
              ELSE log_gain_part END END) * SQRT(0.00094E0
          + (noise_u * noise_u + noise_g * noise_g + noise_r * noise_r + noise_i * noise_i
            + noise_z * noise_z)) * (1.0E0
          + 1.2E0 * (CASE WHEN v__depth < 0.0E0 THEN 0.0E0 ELSE v__depth END
            + 0.3E0 * CASE WHEN z_width_part < 0.0E0 THEN 0.0E0
              ELSE z_width_part END)) END AS z_phot_err,
  CASE WHEN is_galaxy = 1
        THEN CASE WHEN z_complete = 1 THEN CASE WHEN z_inside = 1 THEN 0 ELSE 4 END
          + CASE WHEN z_in_reach = 1 THEN 0 ELSE 8 END ELSE 1 END ELSE 16 END AS z_phot_flag
FROM (
  -- Stage 10 of 11: terms of z_phot_err
  SELECT TOP 9223372036854775807
    z_usable, z_fit, noise_u, noise_g, noise_r, noise_i, noise_z, v__depth, z_width_part, is_galaxy,
    z_complete, z_inside, z_in_reach,
    -2.171E0 + 0.21E0 * m_i + 4.254E0 * z_fit - 0.045E0 * c_u_g - 0.39E0 * c_g_r - 1.47E0 * c_r_i
        - 0.6E0 * c_i_z - 0.1E0 * ABS(m_i) - 0.01E0 * ABS(c_u_g) + 0.08E0 * ABS(c_g_r)
        - 0.03E0 * ABS(c_r_i) + 0.17E0 * ABS(c_i_z) AS log_gain_part
  FROM (
    -- Stage 9 of 11: terms of z_phot, tests of the inputs and the range
    SELECT TOP 9223372036854775807
      z_usable, noise_u, noise_g, noise_r, noise_i, noise_z, v__depth, z_width_part, is_galaxy,
      z_complete, z_in_reach, m_i, c_u_g, c_g_r, c_r_i, c_i_z,
      CASE WHEN z_fit_raw < 0.4E0 THEN 0.4E0
            ELSE CASE WHEN z_fit_raw > 0.699E0 THEN 0.699E0 ELSE z_fit_raw END END AS z_fit,
      CASE WHEN (mag_err_u_in > 1.0E-60 AND mag_err_g_in > 1.0E-60 AND mag_err_r_in > 1.0E-60
              AND mag_err_i_in > 1.0E-60 AND mag_err_z_in > 1.0E-60 AND m_i_raw BETWEEN -1.9E0 AND 0.5E0
              AND c_u_g_raw BETWEEN -4.27E0 AND 4.57E0 AND c_g_r_raw BETWEEN -0.96E0 AND 1.62E0
              AND c_r_i_raw BETWEEN -0.41E0 AND 0.68E0 AND c_i_z_raw BETWEEN -1.17E0 AND 0.57E0
              AND v__depth BETWEEN -1.9E0 AND 0.0E0 AND v__distance <= 22.9E0
              AND z_fit_raw BETWEEN 0.4E0 AND 0.699E0) OR z_in_reach = 0 THEN 1 ELSE 0 END AS z_inside
    FROM (
      -- Stage 8 of 11: terms of z_phot, tests of the inputs and the range
      SELECT TOP 9223372036854775807
        noise_u, noise_g, noise_r, noise_i, noise_z, v__depth, z_width_part, is_galaxy, z_complete,
        z_in_reach, m_i, c_u_g, c_g_r, c_r_i, c_i_z, mag_err_u_in, mag_err_g_in, mag_err_r_in,
        mag_err_i_in, mag_err_z_in, m_i_raw, c_u_g_raw, c_g_r_raw, c_r_i_raw, c_i_z_raw, v__distance,
        -48.7105E0 + 0.79505E0 * x_u - 35.5919E0 * x_g + 434.77641E0 * x_r - 129.74934E0 * x_z
            + 41.43595E0 * x_g * x_r - 584.97272E0 * x_r * x_r - 404.95683E0 * x_g * x_g * x_g
            + 1419.27482E0 * x_g * x_g * x_i - 1652.53432E0 * x_g * x_i * x_i + 88.269E0 * x_r * x_r * x_i
            + 430.24773E0 * x_r * x_r * x_z + 604.35677E0 * x_i * x_i * x_i
            - 4.0881E0 * x_u * x_i * x_z * x_z - 331.54201E0 * x_r * x_z * x_z * x_z
            + 163.83914E0 * x_z * x_z * x_z * x_z - 0.26449E0 * x_u * x_u * x_u * x_r * x_z
            + 1.59551E0 * x_u * x_u * x_g * x_z * x_z - 3.67213E0 * x_g * x_g * x_g * x_r * x_z
            + 13.5199E0 * x_i * x_z * x_z * x_z * x_z AS z_fit_raw,
        CASE WHEN z_complete = 1 AND z_in_reach = 1 AND is_galaxy = 1 THEN 1 ELSE 0 END AS z_usable
      FROM (
        -- Stage 7 of 11: terms of z_phot, terms of z_phot_err, tests of the inputs and the range
        SELECT TOP 9223372036854775807
          noise_u, noise_g, noise_r, noise_i, noise_z, v__depth, is_galaxy, z_complete, m_i, c_u_g, c_g_r,
          c_r_i, c_i_z, mag_err_u_in, mag_err_g_in, mag_err_r_in, mag_err_i_in, mag_err_z_in, m_i_raw,
          c_u_g_raw, c_g_r_raw, c_r_i_raw, c_i_z_raw, v__distance, x_g, x_r, x_z, x_i,
          x_g + (c_u_g + 1.6E0) / 20.0E0 AS x_u,
          SQRT(v__distance) - 4.79E0 AS z_width_part,
          CASE WHEN mag_u_in < 35.0E0 AND mag_g_in < 35.0E0 AND mag_r_in < 35.0E0 AND mag_i_in < 35.0E0
                AND mag_z_in < 35.0E0 AND m_i_raw BETWEEN -2.14E0 AND 1.0E0 AND c_u_g_raw BETWEEN -5.12E0
                AND 6.35E0 AND c_g_r_raw BETWEEN -1.43E0 AND 1.86E0 AND c_r_i_raw BETWEEN -0.56E0 AND 0.77E0
                AND c_i_z_raw BETWEEN -1.33E0 AND 0.82E0 AND v__distance <= 57.2E0 THEN 1
                ELSE 0 END AS z_in_reach
        FROM (
          -- Stage 6 of 11: terms of z_phot, terms of z_phot_err
          SELECT TOP 9223372036854775807
            noise_u, noise_g, noise_r, noise_i, noise_z, v__depth, is_galaxy, z_complete, m_i, c_u_g, c_g_r,
            c_r_i, c_i_z, mag_err_u_in, mag_err_g_in, mag_err_r_in, mag_err_i_in, mag_err_z_in, m_i_raw,
            c_u_g_raw, c_g_r_raw, c_r_i_raw, c_i_z_raw, x_r, x_z, x_i, mag_u_in, mag_g_in, mag_r_in, mag_i_in,
            mag_z_in,
            axis1 * axis1 + axis2 * axis2 + axis3 * axis3 + axis4 * axis4 + axis5 * axis5 AS v__distance,
            x_r + (c_g_r + 1.6E0) / 20.0E0 AS x_g
          FROM (
            -- Stage 5 of 11: terms of z_phot, terms of z_phot_err
            SELECT TOP 9223372036854775807
              noise_u, noise_g, noise_r, noise_i, noise_z, v__depth, is_galaxy, z_complete, m_i, c_u_g, c_g_r,
              c_r_i, c_i_z, mag_err_u_in, mag_err_g_in, mag_err_r_in, mag_err_i_in, mag_err_z_in, m_i_raw,
              c_u_g_raw, c_g_r_raw, c_r_i_raw, c_i_z_raw, x_i, mag_u_in, mag_g_in, mag_r_in, mag_i_in, mag_z_in,
              axis1,
              -0.14E0 + 0.5E0 * m_i + 0.82E0 * c_u_g AS axis2,
              -0.11E0 + 0.25E0 * m_i + 0.03E0 * c_u_g + 4.14E0 * c_g_r AS axis3,
              -0.22E0 - 0.47E0 * m_i + 0.05E0 * c_u_g - 0.56E0 * c_g_r + 7.4E0 * c_r_i AS axis4,
              -0.21E0 + 0.01E0 * m_i - 0.03E0 * c_u_g - 0.43E0 * c_g_r - 0.9E0 * c_r_i
                  + 8.0E0 * c_i_z AS axis5,
              x_i + (c_r_i + 0.9E0) / 20.0E0 AS x_r,
              x_i - (c_i_z + 0.4E0) / 20.0E0 AS x_z
            FROM (
              -- Stage 4 of 11: terms of z_phot, terms of z_phot_err
              SELECT TOP 9223372036854775807
                noise_u, noise_g, noise_r, noise_i, noise_z, v__depth, is_galaxy, z_complete, m_i, mag_err_u_in,
                mag_err_g_in, mag_err_r_in, mag_err_i_in, mag_err_z_in, m_i_raw, c_u_g_raw, c_g_r_raw, c_r_i_raw,
                c_i_z_raw, mag_u_in, mag_g_in, mag_r_in, mag_i_in, mag_z_in,
                CASE WHEN c_u_g_raw < -4.27E0 THEN -4.27E0
                      ELSE CASE WHEN c_u_g_raw > 4.57E0 THEN 4.57E0 ELSE c_u_g_raw END END AS c_u_g,
                CASE WHEN c_g_r_raw < -0.96E0 THEN -0.96E0
                      ELSE CASE WHEN c_g_r_raw > 1.62E0 THEN 1.62E0 ELSE c_g_r_raw END END AS c_g_r,
                CASE WHEN c_r_i_raw < -0.41E0 THEN -0.41E0
                      ELSE CASE WHEN c_r_i_raw > 0.68E0 THEN 0.68E0 ELSE c_r_i_raw END END AS c_r_i,
                CASE WHEN c_i_z_raw < -1.17E0 THEN -1.17E0
                      ELSE CASE WHEN c_i_z_raw > 0.57E0 THEN 0.57E0 ELSE c_i_z_raw END END AS c_i_z,
                0.18E0 + 2.76E0 * m_i AS axis1,
                (m_i + 19.5E0) / 20.0E0 AS x_i
              FROM (
                -- Stage 3 of 11: terms of z_phot, terms of z_phot_err
                SELECT TOP 9223372036854775807
                  is_galaxy, z_complete, mag_err_u_in, mag_err_g_in, mag_err_r_in, mag_err_i_in, mag_err_z_in,
                  m_i_raw, mag_u_in, mag_g_in, mag_r_in, mag_i_in, mag_z_in,
                  CASE WHEN m_i_raw < -1.9E0 THEN -1.9E0
                        ELSE CASE WHEN m_i_raw > 0.5E0 THEN 0.5E0 ELSE m_i_raw END END AS m_i,
                  mag_u_in - extinction_u_in - dered_g - 1.6E0 AS c_u_g_raw,
                  dered_g - dered_r - 1.6E0 AS c_g_r_raw,
                  dered_r - dered_i - 0.9E0 AS c_r_i_raw,
                  dered_i - (mag_z_in - extinction_z_in) - 0.4E0 AS c_i_z_raw,
                  dered_i - 20.0E0 AS v__depth,
                  0.0065E0 * CASE WHEN err_u > 1.0E0 THEN 1.0E0 ELSE err_u END AS noise_u,
                  0.049E0 * CASE WHEN err_g > 1.0E0 THEN 1.0E0 ELSE err_g END AS noise_g,
                  0.33E0 * CASE WHEN err_r > 1.0E0 THEN 1.0E0 ELSE err_r END AS noise_r,
                  0.24E0 * CASE WHEN err_i > 1.0E0 THEN 1.0E0 ELSE err_i END AS noise_i,
                  0.028E0 * CASE WHEN err_z > 1.0E0 THEN 1.0E0 ELSE err_z END AS noise_z
                FROM (
                  -- Stage 2 of 11: the photometry, terms of z_phot, tests of the inputs and the range
                  SELECT TOP 9223372036854775807
                    is_galaxy, mag_err_u_in, mag_err_g_in, mag_err_r_in, mag_err_i_in, mag_err_z_in, mag_u_in,
                    mag_g_in, mag_r_in, mag_i_in, mag_z_in, extinction_u_in, extinction_z_in,
                    CASE WHEN mag_err_u_in > 1.0E-60 THEN mag_err_u_in ELSE 1.0E0 END AS err_u,
                    mag_g_in - extinction_g_in AS dered_g,
                    CASE WHEN mag_err_g_in > 1.0E-60 THEN mag_err_g_in ELSE 0.14E0 END AS err_g,
                    mag_r_in - extinction_r_in AS dered_r,
                    CASE WHEN mag_err_r_in > 1.0E-60 THEN mag_err_r_in ELSE 0.051E0 END AS err_r,
                    mag_i_in - extinction_i_in AS dered_i,
                    CASE WHEN mag_err_i_in > 1.0E-60 THEN mag_err_i_in ELSE 0.034E0 END AS err_i,
                    CASE WHEN mag_err_z_in > 1.0E-60 THEN mag_err_z_in ELSE 0.086E0 END AS err_z,
                    mag_i_in - extinction_i_in - 19.5E0 AS m_i_raw,
                    CASE WHEN mag_u_in > 0.0E0 AND -1.0E0 < extinction_u_in AND extinction_u_in < 90.0E0
                          AND mag_g_in > 0.0E0 AND -1.0E0 < extinction_g_in AND extinction_g_in < 90.0E0
                          AND mag_r_in > 0.0E0 AND -1.0E0 < extinction_r_in AND extinction_r_in < 90.0E0
                          AND mag_i_in > 0.0E0 AND -1.0E0 < extinction_i_in AND extinction_i_in < 90.0E0
                          AND mag_z_in > 0.0E0 AND -1.0E0 < extinction_z_in AND extinction_z_in < 90.0E0 THEN 1
                          ELSE 0 END AS z_complete
                  FROM (
                    -- Stage 1 of 11: the photometry, tests of the inputs and the range
                    SELECT TOP 9223372036854775807
                      CASE WHEN ABS(CAST(t.[modelMag_u] AS FLOAT)) < 1.0E39
                            THEN CAST(t.[modelMag_u] AS FLOAT) WHEN -1.0E0 * t.[modelMag_u] < -1.0E39 THEN 1000000.0E0
                            ELSE 0.0E0 END AS mag_u_in,
                      CASE WHEN ABS(CAST(t.[modelMagErr_u] AS FLOAT)) < 1.0E39 THEN CAST(t.[modelMagErr_u] AS FLOAT)
                            ELSE 0.0E0 END AS mag_err_u_in,
                      CASE WHEN ABS(CAST(t.[extinction_u] AS FLOAT)) < 1.0E39 THEN CAST(t.[extinction_u] AS FLOAT)
                            ELSE -99.0E0 END AS extinction_u_in,
                      CASE WHEN ABS(CAST(t.[modelMag_g] AS FLOAT)) < 1.0E39
                            THEN CAST(t.[modelMag_g] AS FLOAT) WHEN -1.0E0 * t.[modelMag_g] < -1.0E39 THEN 1000000.0E0
                            ELSE 0.0E0 END AS mag_g_in,
                      CASE WHEN ABS(CAST(t.[modelMagErr_g] AS FLOAT)) < 1.0E39 THEN CAST(t.[modelMagErr_g] AS FLOAT)
                            ELSE 0.0E0 END AS mag_err_g_in,
                      CASE WHEN ABS(CAST(t.[extinction_g] AS FLOAT)) < 1.0E39 THEN CAST(t.[extinction_g] AS FLOAT)
                            ELSE -99.0E0 END AS extinction_g_in,
                      CASE WHEN ABS(CAST(t.[modelMag_r] AS FLOAT)) < 1.0E39
                            THEN CAST(t.[modelMag_r] AS FLOAT) WHEN -1.0E0 * t.[modelMag_r] < -1.0E39 THEN 1000000.0E0
                            ELSE 0.0E0 END AS mag_r_in,
                      CASE WHEN ABS(CAST(t.[modelMagErr_r] AS FLOAT)) < 1.0E39 THEN CAST(t.[modelMagErr_r] AS FLOAT)
                            ELSE 0.0E0 END AS mag_err_r_in,
                      CASE WHEN ABS(CAST(t.[extinction_r] AS FLOAT)) < 1.0E39 THEN CAST(t.[extinction_r] AS FLOAT)
                            ELSE -99.0E0 END AS extinction_r_in,
                      CASE WHEN ABS(CAST(t.[modelMag_i] AS FLOAT)) < 1.0E39
                            THEN CAST(t.[modelMag_i] AS FLOAT) WHEN -1.0E0 * t.[modelMag_i] < -1.0E39 THEN 1000000.0E0
                            ELSE 0.0E0 END AS mag_i_in,
                      CASE WHEN ABS(CAST(t.[modelMagErr_i] AS FLOAT)) < 1.0E39 THEN CAST(t.[modelMagErr_i] AS FLOAT)
                            ELSE 0.0E0 END AS mag_err_i_in,
                      CASE WHEN ABS(CAST(t.[extinction_i] AS FLOAT)) < 1.0E39 THEN CAST(t.[extinction_i] AS FLOAT)
                            ELSE -99.0E0 END AS extinction_i_in,
                      CASE WHEN ABS(CAST(t.[modelMag_z] AS FLOAT)) < 1.0E39
                            THEN CAST(t.[modelMag_z] AS FLOAT) WHEN -1.0E0 * t.[modelMag_z] < -1.0E39 THEN 1000000.0E0
                            ELSE 0.0E0 END AS mag_z_in,
                      CASE WHEN ABS(CAST(t.[modelMagErr_z] AS FLOAT)) < 1.0E39 THEN CAST(t.[modelMagErr_z] AS FLOAT)
                            ELSE 0.0E0 END AS mag_err_z_in,
                      CASE WHEN ABS(CAST(t.[extinction_z] AS FLOAT)) < 1.0E39 THEN CAST(t.[extinction_z] AS FLOAT)
                            ELSE -99.0E0 END AS extinction_z_in,
                      CASE WHEN t.[type] = 3 THEN 1 ELSE 0 END AS is_galaxy
                    FROM [PhotoObj] AS t
                  ) AS s1
                ) AS s2
              ) AS s3
            ) AS s4
          ) AS s5
        ) AS s6
      ) AS s7
    ) AS s8
  ) AS s9
) AS s10
