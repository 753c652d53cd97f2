// Written by galaxy-annotator 0.2.0.
// Mass formula paus-mass (linear, id 9651a3654cae)
//   Caution: Two parts are not the paper's: the digits before the decimal point of its constants
//       were inferred, and the line between red and blue was fitted to DESI and SCOTCH galaxies. It
//       is for CFHT MegaCam filters.
//   Population: A GALFORM mock of PAUS with observational errors: i < 24 and z < 2.
//   Limits: It comes from a simulation. The range is that of SDSS and SCOTCH galaxies. The paper's
//       masses, in solar masses / h, are converted.
//   Credit: Kumar et al. (2025), arXiv:2512.13389, section 4.4.
//   Magnitudes: ordinary AB magnitudes in u, g, r, i; as in the training table
//   Masses: log10 solar masses; H0 67.77, Omega_m 0.307, IMF kennicutt; trained on the GALFORM mock
//       of PAUS
//   Valid range: mag_i <= 24, -24.295 <= mag_u + aperture - dm <= -13.205, -26.085 <= mag_i +
//       aperture - dm <= -16.715, -0.27 <= mag_g - mag_r <= 2.4, redshift <= 2, distance <= 19.2
//   Held-out accuracy: n 7980, rms 0.264, nmad 0.0889, bias -0.219, outlier_fraction 0.24,
//       beyond_0.1 0.915, mae 0.238, coverage_68 0.77
// Reads
//   magnitude: u=u, g=g, r=r, i=i
//   redshift: Z_B
//   no error columns: the error estimates do without them
// Units
//   magnitude: AB magnitudes
// Gives
//   log_mstar: log10 of the stellar mass in solar masses
//   log_mstar_err: 68% half-width of the mass in dex
//   log_mstar_flag: mass flag bits
// Flag bits (with 1, 8 or 16 there is no value)
//   1: an input is missing
//   2: a band is undetected, and its limit stands in
//   4: a little outside the training range, or an error is unusable
//   8: far outside the training range
//   16: not a galaxy, or not selected
//   32: z_phot filled a gap in the redshift column
//   64: the value does without a missing band
#ifndef GALAXY_ANNOTATOR_annotate_H
#define GALAXY_ANNOTATOR_annotate_H

#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifndef GALAXY_ANNOTATOR_MATHS
#define GALAXY_ANNOTATOR_MATHS

#if defined(__GNUC__)
#define GA_INLINE static inline __attribute__((always_inline))
#else
#define GA_INLINE static inline
#endif
#if defined(__GNUC__) || defined(_MSC_VER)
#define GA_RESTRICT __restrict
#else
#define GA_RESTRICT
#endif

// Compilers do not vectorise a loop that branches or calls libm, so these helpers do neither.
// A condition is a word of all ones or all zeros. The sign of a - b compares two finite numbers.
typedef uint64_t ga_test;
#define GA_TRUE UINT64_MAX
GA_INLINE uint64_t ga_bits(double x) { uint64_t b; memcpy(&b, &x, sizeof b); return b; }
GA_INLINE double ga_double(uint64_t b) { double x; memcpy(&x, &b, sizeof x); return x; }
GA_INLINE uint64_t ga_size(double x) { return ga_bits(x) & (GA_TRUE >> 1); }
GA_INLINE ga_test ga_is(int flag) { return 0 - (uint64_t)(flag != 0); }
GA_INLINE ga_test ga_finite(double x) { return 0 - ((ga_size(x) - ga_bits(1e+39)) >> 63); }
GA_INLINE ga_test ga_known(double x) { return ((UINT64_C(0x7ff0000000000000) - ga_size(x)) >> 63) - 1; }
GA_INLINE ga_test ga_ne(double a, double b) { return 0 - ((0 - ga_size(a - b)) >> 63); }
GA_INLINE ga_test ga_lt(double a, double b) { return 0 - ((ga_bits(a - b) & (0 - ga_size(a - b))) >> 63); }
GA_INLINE ga_test ga_gt(double a, double b) { return ga_lt(b, a); }
GA_INLINE ga_test ga_le(double a, double b) { return ~ga_lt(b, a); }
GA_INLINE ga_test ga_ge(double a, double b) { return ~ga_lt(a, b); }
GA_INLINE ga_test ga_eq(double a, double b) { return ~ga_ne(a, b); }
GA_INLINE double ga_select(ga_test test, double a, double b) {
    return ga_double((ga_bits(a) & test) | (ga_bits(b) & ~test));
}
GA_INLINE double ga_abs(double x) { return fabs(x); }
GA_INLINE double ga_min(double a, double b) { return ga_select(ga_lt(b, a), b, a); }
GA_INLINE double ga_max(double a, double b) { return ga_select(ga_lt(a, b), b, a); }
GA_INLINE double ga_clamp(double x, double low, double high) { return ga_min(ga_max(x, low), high); }

// The next three are good to 1e-13 or better. Four Newton steps refine a guess at 1 / sqrt(x).
GA_INLINE double ga_sqrt(double x) {
    double y = ga_double(UINT64_C(0x5fe6eb50c7b537a9) - (ga_size(x) >> 1));
    y *= 1.5 - 0.5 * (x * y) * y;
    y *= 1.5 - 0.5 * (x * y) * y;
    y *= 1.5 - 0.5 * (x * y) * y;
    y *= 1.5 - 0.5 * (x * y) * y;
    return ga_select(ga_ge(x, 0.0), x * y, NAN);
}

// exp(x) = 2^k exp(r), with r small enough for Taylor's series.
GA_INLINE double ga_exp(double x) {
    const double held = ga_clamp(x, -708.0, 709.0);
    const int32_t k = (int32_t)(held * 1.4426950408889634 + 1023.5) - 1023;
    const double r = held - k * 0.6931471805599453;
    return ga_double((uint64_t)(k + 1023) << 52) * (1 + r * (1 + r * (1. / 2 + r * (1. / 6 + r * (1. / 24
        + r * (1. / 120 + r * (1. / 720 + r * (1. / 5040 + r * (1. / 40320 + r * (1. / 362880
        + r * (1. / 3628800 + r * (1. / 39916800 + r * (1. / 479001600)))))))))))));
}

// x = 2^k m, with m near 1, and ln m = 2 atanh((m - 1) / (m + 1)).
GA_INLINE double ga_log10(double x) {
    const uint64_t biased = (ga_bits(x) + UINT64_C(0x00095f619980c433)) >> 52;
    const double m = ga_double(ga_bits(x) - ((biased - 1023) << 52));
    const double t = (m - 1) / (m + 1), s = t * t;
    const double series = 1 + s * (1. / 3 + s * (1. / 5 + s * (1. / 7 + s * (1. / 9 + s * (1. / 11
        + s * (1. / 13 + s * (1. / 15 + s * (1. / 17 + s * (1. / 19)))))))));
    const double result = ((int32_t)biased - 1023) * 0.3010299956639812 + 0.8685889638065036 * t * series;
    return ga_select(ga_gt(x, 0.0), result, NAN);
}

#endif

typedef struct {
    double log_mstar;
    double log_mstar_err;
    int log_mstar_flag;
} annotate_result;

// One galaxy. Give NAN for a null. A result that has no value is NAN.
GA_INLINE annotate_result annotate(
    double u,  // u: u-band magnitude
    double g,  // g: g-band magnitude
    double r,  // r: r-band magnitude
    double i,  // i: i-band magnitude
    double z_b  // Z_B: redshift
) {
    // The photometry
    const double mag_u_in = ga_select(ga_finite(u), u,
          ga_select(ga_known(-u) & ga_lt(-u, -1e+39), 1000000.0, 0.0));
    const double mag_g_in = ga_select(ga_finite(g), g,
          ga_select(ga_known(-g) & ga_lt(-g, -1e+39), 1000000.0, 0.0));
    const double mag_r_in = ga_select(ga_finite(r), r,
          ga_select(ga_known(-r) & ga_lt(-r, -1e+39), 1000000.0, 0.0));
    const double mag_i_in = ga_select(ga_finite(i), i,
          ga_select(ga_known(-i) & ga_lt(-i, -1e+39), 1000000.0, 0.0));

    // Terms of log_mstar
    const double redshift_in = ga_select(ga_finite(z_b), z_b, 0.0);
    const double z_dm = ga_clamp(redshift_in, 0.0001, 3.06);
    const double dm = 43.2289
        + 5.0 * ga_log10(z_dm * (1.0 + z_dm) / (1.0
            + z_dm * (0.22955 + z_dm * (0.10619
                + z_dm * (-0.042242 + z_dm * (0.0089173 + z_dm * (-0.0007851)))))));
    const double u_mag = mag_u_in - dm + 0.845;
    const double i_mag = mag_i_in - dm + 0.845;
    const double g_r = mag_g_in - mag_r_in;
    const double valley = ga_min(0.55 + 2.8 * redshift_in, 1.26);
    const double red = 2.738 + 0.004 * u_mag + 0.811 * g_r - 0.334 * i_mag - 0.498 * redshift_in;
    const double blue = 3.524 + 0.209 * u_mag + 0.114 * g_r - 0.493 * i_mag
        + 0.195 * redshift_in;
    const double mass_fit = ga_select(ga_gt(g_r, valley), red, blue) + 0.169;

    // Terms of log_mstar_err
    const double own_error = ga_max(ga_select(ga_gt(g_r, valley), 0.28, 0.34), 0.0);
    const double mass_width = ga_sqrt(own_error * own_error + 0.016900000000000002);

    // Tests of the inputs and the range
    const ga_test detected_u = ga_lt(mag_u_in, 35.0);
    const ga_test detected_g = ga_lt(mag_g_in, 35.0);
    const ga_test detected_r = ga_lt(mag_r_in, 35.0);
    const ga_test detected_i = ga_lt(mag_i_in, 35.0);
    const ga_test has_redshift = ga_lt(0.0, redshift_in) & ga_lt(redshift_in, 9.0);
    const double axis1 = -2.74 + 1.02 * (u_mag - i_mag);
    const double axis2 = -0.18 - 2.02 * (u_mag - i_mag) + 6.67 * g_r;
    const double axis3 = -3.86 + 2.04 * (u_mag - i_mag) - 3.32 * g_r + 3.58 * redshift_in;
    const double distance = axis1 * axis1 + axis2 * axis2 + axis3 * axis3;
    const ga_test mass_in_reach = detected_u & detected_g & detected_r & detected_i
        & ga_le(mag_i_in, 25.0) & ga_ge(u_mag, -28.17) & ga_le(u_mag, -8.52) & ga_ge(i_mag, -29.35)
        & ga_le(i_mag, -11.97) & ga_ge(g_r, -0.86) & ga_le(g_r, 2.65) & ga_le(redshift_in, 2.2)
        & ga_le(distance, 51.4);
    const ga_test mass_complete = ga_gt(mag_u_in, 0.0) & ga_gt(mag_g_in, 0.0)
        & ga_gt(mag_r_in, 0.0) & ga_gt(mag_i_in, 0.0) & has_redshift;
    const ga_test mass_inside = (ga_le(mag_i_in, 24.0) & ga_ge(u_mag, -23.45)
          & ga_le(u_mag, -12.36) & ga_ge(i_mag, -25.24) & ga_le(i_mag, -15.87) & ga_ge(g_r, -0.27)
          & ga_le(g_r, 2.4) & ga_le(redshift_in, 2.0) & ga_le(distance, 19.2))
        | ga_gt(ga_select(mass_in_reach, 0.0, 1.0), 0.0);
    const double mass_bits = ga_select(mass_complete, ga_select(mass_inside, 0.0, 4.0)
          + ga_select(mass_in_reach, 0.0, 8.0), 1.0);
    const ga_test mass_usable = mass_complete & mass_in_reach;

    annotate_result result;
    result.log_mstar = ga_select(mass_usable, mass_fit, NAN);
    result.log_mstar_err = ga_select(mass_usable, mass_width, NAN);
    result.log_mstar_flag = (int)mass_bits;
    return result;
}

// n galaxies: an array for each input, then one for each result. The results must not overlap the rest.
static inline void annotate_array(
    size_t n,
    const double *GA_RESTRICT u,
    const double *GA_RESTRICT g,
    const double *GA_RESTRICT r,
    const double *GA_RESTRICT i,
    const double *GA_RESTRICT z_b,
    double *GA_RESTRICT log_mstar,
    double *GA_RESTRICT log_mstar_err,
    int *GA_RESTRICT log_mstar_flag
) {
    for (size_t row = 0; row < n; row++) {
        const annotate_result result = annotate(
            u[row], g[row], r[row], i[row], z_b[row]);
        log_mstar[row] = result.log_mstar;
        log_mstar_err[row] = result.log_mstar_err;
        log_mstar_flag[row] = result.log_mstar_flag;
    }
}

#endif
