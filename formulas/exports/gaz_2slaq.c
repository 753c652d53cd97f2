// Written by galaxy-annotator 0.2.0.
// Redshift formula gaz-2slaq (gaz, id 13435c55743c)
//   Caution: These are the paper's 20 terms with coefficients fitted anew: its printed ones are
//       unusable.
//   Population: Luminous red galaxies of the 2SLAQ survey: i < 20 and 0.4 < z < 0.7.
//   Limits: Select such galaxies first. Any galaxy with their colours and brightness is given a
//       redshift from 0.4 to 0.7. That the training magnitudes are dereddened model magnitudes is
//       inferred from the sample's colour cuts.
//   Credit: Terms: Hogan, Fairbairn & Seeburn (2015), arXiv:1412.5997. Data: 2SLAQ (Cannon et al.
//       2006) with SDSS DR7 photometry, as split in rbrthogan/GAz.
//   Magnitudes: asinh AB magnitudes in u, g, r, i, z; dereddened; model
//   Valid range: 17.6 <= mag_i <= 20, -2.67 <= mag_u - mag_g <= 6.17, 0.64 <= mag_g - mag_r <=
//       3.22, 0.49 <= mag_r - mag_i <= 1.58, -0.77 <= mag_i - mag_z <= 0.97, 18.1 <= mag_i <= 20,
//       distance <= 22.9, 0.4 <= redshift <= 0.699
//   Held-out accuracy: n 3147, rms 0.0426, nmad 0.0232, bias 0.00252, outlier_fraction 0.000318,
//       beyond_0.1 0.0305, mae 0.0318, coverage_68 0.68
// Reads
//   magnitude: u=modelMag_u, g=modelMag_g, r=modelMag_r, i=modelMag_i, z=modelMag_z
//   magnitude error: u=modelMagErr_u, g=modelMagErr_g, r=modelMagErr_r, i=modelMagErr_i,
//       z=modelMagErr_z
//   extinction: u=extinction_u, g=extinction_g, r=extinction_r, i=extinction_i, z=extinction_z
//   condition: type
// Units
//   magnitude: AB magnitudes
//   magnitude error, extinction: magnitudes
// Gives
//   z_phot: photometric redshift
//   z_phot_err: 68% half-width of the redshift
//   z_phot_flag: redshift flag bits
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
    double z_phot;
    double z_phot_err;
    int z_phot_flag;
} annotate_result;

// One galaxy. Give NAN for a null. A result that has no value is NAN.
GA_INLINE annotate_result annotate(
    double modelmag_u,  // modelMag_u: u-band magnitude
    double modelmag_g,  // modelMag_g: g-band magnitude
    double modelmag_r,  // modelMag_r: r-band magnitude
    double modelmag_i,  // modelMag_i: i-band magnitude
    double modelmag_z,  // modelMag_z: z-band magnitude
    double modelmagerr_u,  // modelMagErr_u: u-band magnitude error
    double modelmagerr_g,  // modelMagErr_g: g-band magnitude error
    double modelmagerr_r,  // modelMagErr_r: r-band magnitude error
    double modelmagerr_i,  // modelMagErr_i: i-band magnitude error
    double modelmagerr_z,  // modelMagErr_z: z-band magnitude error
    double extinction_u,  // extinction_u: u-band extinction
    double extinction_g,  // extinction_g: g-band extinction
    double extinction_r,  // extinction_r: r-band extinction
    double extinction_i,  // extinction_i: i-band extinction
    double extinction_z,  // extinction_z: z-band extinction
    double type  // type: a column that selects rows
) {
    // The photometry
    const double mag_u_in = ga_select(ga_finite(modelmag_u), modelmag_u,
          ga_select(ga_known(-modelmag_u) & ga_lt(-modelmag_u, -1e+39), 1000000.0, 0.0));
    const double mag_err_u_in = ga_select(ga_finite(modelmagerr_u), modelmagerr_u, 0.0);
    const ga_test has_err_u = ga_gt(mag_err_u_in, 1e-60);
    const double extinction_u_in = ga_select(ga_finite(extinction_u), extinction_u, -99.0);
    const double dered_u = mag_u_in - extinction_u_in;
    const double err_u = ga_select(has_err_u, mag_err_u_in, 1.0);
    const double mag_g_in = ga_select(ga_finite(modelmag_g), modelmag_g,
          ga_select(ga_known(-modelmag_g) & ga_lt(-modelmag_g, -1e+39), 1000000.0, 0.0));
    const double mag_err_g_in = ga_select(ga_finite(modelmagerr_g), modelmagerr_g, 0.0);
    const ga_test has_err_g = ga_gt(mag_err_g_in, 1e-60);
    const double extinction_g_in = ga_select(ga_finite(extinction_g), extinction_g, -99.0);
    const double dered_g = mag_g_in - extinction_g_in;
    const double err_g = ga_select(has_err_g, mag_err_g_in, 0.14);
    const double mag_r_in = ga_select(ga_finite(modelmag_r), modelmag_r,
          ga_select(ga_known(-modelmag_r) & ga_lt(-modelmag_r, -1e+39), 1000000.0, 0.0));
    const double mag_err_r_in = ga_select(ga_finite(modelmagerr_r), modelmagerr_r, 0.0);
    const ga_test has_err_r = ga_gt(mag_err_r_in, 1e-60);
    const double extinction_r_in = ga_select(ga_finite(extinction_r), extinction_r, -99.0);
    const double dered_r = mag_r_in - extinction_r_in;
    const double err_r = ga_select(has_err_r, mag_err_r_in, 0.051);
    const double mag_i_in = ga_select(ga_finite(modelmag_i), modelmag_i,
          ga_select(ga_known(-modelmag_i) & ga_lt(-modelmag_i, -1e+39), 1000000.0, 0.0));
    const double mag_err_i_in = ga_select(ga_finite(modelmagerr_i), modelmagerr_i, 0.0);
    const ga_test has_err_i = ga_gt(mag_err_i_in, 1e-60);
    const double extinction_i_in = ga_select(ga_finite(extinction_i), extinction_i, -99.0);
    const double dered_i = mag_i_in - extinction_i_in;
    const double err_i = ga_select(has_err_i, mag_err_i_in, 0.034);
    const double mag_z_in = ga_select(ga_finite(modelmag_z), modelmag_z,
          ga_select(ga_known(-modelmag_z) & ga_lt(-modelmag_z, -1e+39), 1000000.0, 0.0));
    const double mag_err_z_in = ga_select(ga_finite(modelmagerr_z), modelmagerr_z, 0.0);
    const ga_test has_err_z = ga_gt(mag_err_z_in, 1e-60);
    const double extinction_z_in = ga_select(ga_finite(extinction_z), extinction_z, -99.0);
    const double dered_z = mag_z_in - extinction_z_in;
    const double err_z = ga_select(has_err_z, mag_err_z_in, 0.086);

    // Terms of z_phot
    const double m_i_raw = dered_i - 19.5;
    const double m_i = ga_clamp(m_i_raw, -1.9, 0.5);
    const double c_u_g_raw = dered_u - dered_g - 1.6;
    const double c_u_g = ga_clamp(c_u_g_raw, -4.27, 4.57);
    const double c_g_r_raw = dered_g - dered_r - 1.6;
    const double c_g_r = ga_clamp(c_g_r_raw, -0.96, 1.62);
    const double c_r_i_raw = dered_r - dered_i - 0.9;
    const double c_r_i = ga_clamp(c_r_i_raw, -0.41, 0.68);
    const double c_i_z_raw = dered_i - dered_z - 0.4;
    const double c_i_z = ga_clamp(c_i_z_raw, -1.17, 0.57);
    const double x_i = (m_i + 19.5) / 20.0;
    const double x_r = x_i + (c_r_i + 0.9) / 20.0;
    const double x_g = x_r + (c_g_r + 1.6) / 20.0;
    const double x_u = x_g + (c_u_g + 1.6) / 20.0;
    const double x_z = x_i - (c_i_z + 0.4) / 20.0;
    const double z_fit_raw = -48.7105 + 0.79505 * x_u - 35.5919 * x_g + 434.77641 * x_r
        - 129.74934 * x_z + 41.43595 * x_g * x_r - 584.97272 * x_r * x_r
        - 404.95683 * x_g * x_g * x_g + 1419.27482 * x_g * x_g * x_i - 1652.53432 * x_g * x_i * x_i
        + 88.269 * x_r * x_r * x_i + 430.24773 * x_r * x_r * x_z + 604.35677 * x_i * x_i * x_i
        - 4.0881 * x_u * x_i * x_z * x_z - 331.54201 * x_r * x_z * x_z * x_z
        + 163.83914 * x_z * x_z * x_z * x_z - 0.26449 * x_u * x_u * x_u * x_r * x_z
        + 1.59551 * x_u * x_u * x_g * x_z * x_z - 3.67213 * x_g * x_g * x_g * x_r * x_z
        + 13.5199 * x_i * x_z * x_z * x_z * x_z;
    const double z_fit = ga_clamp(z_fit_raw, 0.4, 0.699);

    // Terms of z_phot_err
    const double depth = dered_i - 20.0;
    const double axis1 = 0.18 + 2.76 * m_i;
    const double axis2 = -0.14 + 0.5 * m_i + 0.82 * c_u_g;
    const double axis3 = -0.11 + 0.25 * m_i + 0.03 * c_u_g + 4.14 * c_g_r;
    const double axis4 = -0.22 - 0.47 * m_i + 0.05 * c_u_g - 0.56 * c_g_r + 7.4 * c_r_i;
    const double axis5 = -0.21 + 0.01 * m_i - 0.03 * c_u_g - 0.43 * c_g_r - 0.9 * c_r_i
        + 8.0 * c_i_z;
    const double distance = axis1 * axis1 + axis2 * axis2 + axis3 * axis3 + axis4 * axis4
        + axis5 * axis5;
    const double cue7 = ga_abs(m_i);
    const double cue8 = ga_abs(c_u_g);
    const double cue9 = ga_abs(c_g_r);
    const double cue10 = ga_abs(c_r_i);
    const double cue11 = ga_abs(c_i_z);
    const double noise_u = 0.0065 * ga_min(err_u, 1.0);
    const double noise_g = 0.049 * ga_min(err_g, 1.0);
    const double noise_r = 0.33 * ga_min(err_r, 1.0);
    const double noise_i = 0.24 * ga_min(err_i, 1.0);
    const double noise_z = 0.028 * ga_min(err_z, 1.0);
    const double log_gain = ga_clamp(-2.171 + 0.21 * m_i + 4.254 * z_fit - 0.045 * c_u_g
          - 0.39 * c_g_r - 1.47 * c_r_i - 0.6 * c_i_z - 0.1 * cue7 - 0.01 * cue8 + 0.08 * cue9
          - 0.03 * cue10 + 0.17 * cue11, -0.8, 2.2);
    const double z_width = ga_exp(log_gain) * ga_sqrt(0.00094
          + (noise_u * noise_u + noise_g * noise_g + noise_r * noise_r + noise_i * noise_i
            + noise_z * noise_z)) * (1.0
          + 1.2 * (ga_max(depth, 0.0) + 0.3 * ga_max(ga_sqrt(distance) - 4.79, 0.0)));

    // Tests of the inputs and the range
    const ga_test detected_u = ga_lt(mag_u_in, 35.0);
    const ga_test detected_g = ga_lt(mag_g_in, 35.0);
    const ga_test detected_r = ga_lt(mag_r_in, 35.0);
    const ga_test detected_i = ga_lt(mag_i_in, 35.0);
    const ga_test detected_z = ga_lt(mag_z_in, 35.0);
    const ga_test is_galaxy = ga_finite(type) & ga_known(type) & ga_eq(type, 3.0);
    const ga_test z_in_reach = detected_u & detected_g & detected_r & detected_i & detected_z
        & ga_ge(m_i_raw, -2.14) & ga_le(m_i_raw, 1.0) & ga_ge(c_u_g_raw, -5.12)
        & ga_le(c_u_g_raw, 6.35) & ga_ge(c_g_r_raw, -1.43) & ga_le(c_g_r_raw, 1.86)
        & ga_ge(c_r_i_raw, -0.56) & ga_le(c_r_i_raw, 0.77) & ga_ge(c_i_z_raw, -1.33)
        & ga_le(c_i_z_raw, 0.82) & ga_le(distance, 57.2);
    const ga_test z_complete = ga_gt(mag_u_in, 0.0) & ga_lt(-1.0, extinction_u_in)
        & ga_lt(extinction_u_in, 90.0) & ga_gt(mag_g_in, 0.0) & ga_lt(-1.0, extinction_g_in)
        & ga_lt(extinction_g_in, 90.0) & ga_gt(mag_r_in, 0.0) & ga_lt(-1.0, extinction_r_in)
        & ga_lt(extinction_r_in, 90.0) & ga_gt(mag_i_in, 0.0) & ga_lt(-1.0, extinction_i_in)
        & ga_lt(extinction_i_in, 90.0) & ga_gt(mag_z_in, 0.0) & ga_lt(-1.0, extinction_z_in)
        & ga_lt(extinction_z_in, 90.0);
    const ga_test z_inside = (has_err_u & has_err_g & has_err_r & has_err_i & has_err_z
          & ga_ge(m_i_raw, -1.9) & ga_le(m_i_raw, 0.5) & ga_ge(c_u_g_raw, -4.27)
          & ga_le(c_u_g_raw, 4.57) & ga_ge(c_g_r_raw, -0.96) & ga_le(c_g_r_raw, 1.62)
          & ga_ge(c_r_i_raw, -0.41) & ga_le(c_r_i_raw, 0.68) & ga_ge(c_i_z_raw, -1.17)
          & ga_le(c_i_z_raw, 0.57) & ga_ge(depth, -1.9) & ga_le(depth, 0.0) & ga_le(distance, 22.9)
          & ga_ge(z_fit_raw, 0.4) & ga_le(z_fit_raw, 0.699))
        | ga_gt(ga_select(z_in_reach, 0.0, 1.0), 0.0);
    const double z_bits = ga_select(is_galaxy,
          ga_select(z_complete, ga_select(z_inside, 0.0, 4.0) + ga_select(z_in_reach, 0.0, 8.0),
            1.0), 16.0);
    const ga_test z_usable = z_complete & z_in_reach & is_galaxy;

    annotate_result result;
    result.z_phot = ga_select(z_usable, z_fit, NAN);
    result.z_phot_err = ga_select(z_usable, z_width, NAN);
    result.z_phot_flag = (int)z_bits;
    return result;
}

// n galaxies: an array for each input, then one for each result. The results must not overlap the rest.
static inline void annotate_array(
    size_t n,
    const double *GA_RESTRICT modelmag_u,
    const double *GA_RESTRICT modelmag_g,
    const double *GA_RESTRICT modelmag_r,
    const double *GA_RESTRICT modelmag_i,
    const double *GA_RESTRICT modelmag_z,
    const double *GA_RESTRICT modelmagerr_u,
    const double *GA_RESTRICT modelmagerr_g,
    const double *GA_RESTRICT modelmagerr_r,
    const double *GA_RESTRICT modelmagerr_i,
    const double *GA_RESTRICT modelmagerr_z,
    const double *GA_RESTRICT extinction_u,
    const double *GA_RESTRICT extinction_g,
    const double *GA_RESTRICT extinction_r,
    const double *GA_RESTRICT extinction_i,
    const double *GA_RESTRICT extinction_z,
    const double *GA_RESTRICT type,
    double *GA_RESTRICT z_phot,
    double *GA_RESTRICT z_phot_err,
    int *GA_RESTRICT z_phot_flag
) {
    for (size_t row = 0; row < n; row++) {
        const annotate_result result = annotate(
            modelmag_u[row], modelmag_g[row], modelmag_r[row], modelmag_i[row], modelmag_z[row],
            modelmagerr_u[row], modelmagerr_g[row], modelmagerr_r[row], modelmagerr_i[row],
            modelmagerr_z[row], extinction_u[row], extinction_g[row], extinction_r[row],
            extinction_i[row], extinction_z[row], type[row]);
        z_phot[row] = result.z_phot;
        z_phot_err[row] = result.z_phot_err;
        z_phot_flag[row] = result.z_phot_flag;
    }
}

#endif
