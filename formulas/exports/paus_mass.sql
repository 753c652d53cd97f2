-- Written by galaxy-annotator 0.2.0.
-- Mass formula paus-mass (linear, id 9651a3654cae)
--   Caution: Two parts are not the papers: the digits before the decimal point of its constants
--       were inferred, and the line between red and blue was fitted to DESI and SCOTCH galaxies. It
--       is for CFHT MegaCam filters.
--   Population: A GALFORM mock of PAUS with observational errors: i < 24 and z < 2.
--   Limits: It comes from a simulation. The range is that of SDSS and SCOTCH galaxies. The papers
--       masses, in solar masses / h, are converted.
--   Credit: Kumar et al. (2025), arXiv:2512.13389, section 4.4.
--   Magnitudes: ordinary AB magnitudes in u, g, r, i, as in the training table
--   Masses: log10 solar masses, H0 67.77, Omega_m 0.307, IMF kennicutt, trained on the GALFORM mock
--       of PAUS
--   Valid range: mag_i <= 24, -24.295 <= mag_u + aperture - dm <= -13.205, -26.085 <= mag_i +
--       aperture - dm <= -16.715, -0.27 <= mag_g - mag_r <= 2.4, redshift <= 2, distance <= 19.2
--   Held-out accuracy: n 7980, rms 0.264, nmad 0.0889, bias -0.219, outlier_fraction 0.24,
--       beyond_0.1 0.915, mae 0.238, coverage_68 0.77
-- Reads
--   magnitude: u=u, g=g, r=r, i=i
--   redshift: Z_B
--   no error columns: the error estimates do without them
-- Units
--   magnitude: AB magnitudes
-- Gives
--   log_mstar: log10 of the stellar mass in solar masses
--   log_mstar_err: 68 per cent half-width of the mass in dex
-- Dialect: adql.
-- This dialect has no CASE, so it gives no flags, and a row is left out if any of these columns
--     would have no value, or if any column listed under Reads is NULL, NaN or infinite.
-- Adding 0*PI() keeps a result in floating point, where a service would use slow decimals.
-- Stage 5 of 5: the results
SELECT
  mass_fit AS log_mstar,
  SQRT(own_error * own_error + 0.016900000000000002E0) AS log_mstar_err
FROM (
  -- Stage 4 of 5: terms of log_mstar, terms of log_mstar_err, tests of the inputs and the range
  SELECT TOP 2147483647
    mass_fit_test * (2.738E0 + 0.004E0 * u_mag + 0.811E0 * g_r - 0.334E0 * i_mag - 0.498E0 * z_b)
        + (1.0E0 - mass_fit_test) * (3.524E0 + 0.209E0 * u_mag + 0.114E0 * g_r - 0.493E0 * i_mag
          + 0.195E0 * z_b) + 0.169E0 AS mass_fit,
    (1.0E0 + 1.0E0 * FLOOR(own_error_part / (2.0E0 * ABS(own_error_part)
              + 1.0E0))) * own_error_part AS own_error,
    -2.74E0 + 1.02E0 * (u_mag - i_mag) AS axis1,
    -0.18E0 - 2.02E0 * (u_mag - i_mag) + 6.67E0 * g_r AS axis2,
    -3.86E0 + 2.04E0 * (u_mag - i_mag) - 3.32E0 * g_r + 3.58E0 * z_b AS axis3
  FROM (
    -- Stage 3 of 5: terms of log_mstar, terms of log_mstar_err
    SELECT TOP 2147483647
      mass_fit_test, g_r, z_b,
      v__u - v__dm + 0.845E0 AS u_mag,
      v__i - v__dm + 0.845E0 AS i_mag,
      mass_fit_test * 0.28E0 + (1.0E0 - mass_fit_test) * 0.34E0 AS own_error_part
    FROM (
      -- Stage 2 of 5: terms of log_mstar
      SELECT TOP 2147483647
        g_r, z_b, v__u, v__i,
        43.2289E0 + 5.0E0 * LOG10(z_dm * (1.0E0 + z_dm) / (1.0E0
                + z_dm * (0.22955E0 + z_dm * (0.10619E0
                    + z_dm * (-0.042242E0 + z_dm * (0.0089173E0 + z_dm * (-0.0007851E0)))))))
            + 0.0E0*PI() AS v__dm,
        -1.0E0 * FLOOR((valley_test * 1.26E0 + (1.0E0 - valley_test) * valley_part
                - g_r) / (2.0E0 * ABS(valley_test * 1.26E0 + (1.0E0 - valley_test) * valley_part - g_r)
                + 1.0E0)) + 0.0E0*PI() AS mass_fit_test
      FROM (
        -- Stage 1 of 5: terms of log_mstar
        SELECT TOP 2147483647
          1.0E0*t.Z_B AS z_b,
          1.0E0*t.u AS v__u,
          1.0E0*t.i AS v__i,
          0.5E0 * (ABS(t.Z_B - 0.0001E0) - ABS(t.Z_B - 3.06E0)) + 1.53005E0 + 0.0E0*PI() AS z_dm,
          1.0E0*t.g - t.r AS g_r,
          0.55E0 + 2.8E0 * t.Z_B AS valley_part,
          -1.0E0 * FLOOR((1.26E0 - (0.55E0 + 2.8E0 * t.Z_B)) / (2.0E0 * ABS(1.26E0
                    - (0.55E0 + 2.8E0 * t.Z_B)) + 1.0E0)) + 0.0E0*PI() AS valley_test
        FROM cfht.clens AS t
        WHERE t.u > 0
          AND t.u < 35
          AND t.g > 0
          AND t.g < 35
          AND t.r > 0
          AND t.r < 35
          AND t.i > 0
          AND t.i <= 25
          AND t.Z_B > 0
          AND t.Z_B <= 2.2E0
      ) AS s1
      WHERE g_r BETWEEN -0.86E0 AND 2.65E0
    ) AS s2
  ) AS s3
  WHERE u_mag BETWEEN -28.17E0 AND -8.52E0
    AND i_mag BETWEEN -29.35E0 AND -11.97E0
) AS s4
WHERE axis1 * axis1 + axis2 * axis2 + axis3 * axis3 <= 51.4E0
