// Written by galaxy-annotator 0.2.0.
// Redshift formula sdss-z-paper (blend, id 50bf62f0abd9)
//   Population: SDSS main sample, r < 17.8.
//   Limits: It is short enough to print, and so less accurate than sdss-main-z. Fainter galaxies
//       lie beyond its redshifts.
//   Credit: Data: SDSS, from the sample in blanton144/kcorrect.
//   Magnitudes: asinh AB magnitudes in u, g, r, i, z; dereddened; model
//   Valid range: 11.99 <= mag_r <= 18.38, -1.08 <= mag_u - mag_g <= 8.79, 0.07 <= mag_g - mag_r <=
//       2.34, -0.12 <= mag_r - mag_i <= 0.79, -0.22 <= mag_i - mag_z <= 0.77, 13.3 <= mag_r <=
//       18.04, distance <= 32, 0.0101 <= redshift <= 0.583
//   Held-out accuracy: n 1593, rms 0.0207, nmad 0.0135, bias 8.9e-05, outlier_fraction 0.000628,
//       beyond_0.1 0.00251, mae 0.0139, coverage_68 0.683
// Reads
//   magnitude: u=modelMag_u, g=modelMag_g, r=modelMag_r, i=modelMag_i, z=modelMag_z
//   extinction: u=extinction_u, g=extinction_g, r=extinction_r, i=extinction_i, z=extinction_z
//   condition: type
// Units
//   magnitude: AB magnitudes
//   extinction: magnitudes
// Gives
//   z_phot: photometric redshift
// This is the bare formula, which checks nothing. It holds for galaxies with
//   0 < modelmag_u < 35
//   -1 < extinction_u < 90
//   0 < modelmag_g < 35
//   -1 < extinction_g < 90
//   0 < modelmag_r < 35
//   -1 < extinction_r < 90
//   0 < modelmag_i < 35
//   -1 < extinction_i < 90
//   0 < modelmag_z < 35
//   -1 < extinction_z < 90
//   type == 3
//   -5.01 <= m_r <= 1.38
//   -1.08 <= c_u_g <= 8.79
//   0.07 <= c_g_r <= 2.34
//   -0.12 <= c_r_i <= 0.79
//   -0.22 <= c_i_z <= 0.77
//   -4.74 <= depth <= 0
//   distance <= 32
//   0.0101 <= z_fit <= 0.583
// Those conditions also use
//   type (type: a column that selects rows)
//   depth = dered_r - 18.04
//   axis1 = 0.18 + 1.23 * (m_r + 0.3)
//   axis2 = 0.16 - 0.18 * (m_r + 0.3) + 2.48 * (c_u_g - 1.8)
//   axis3 = -0.31 - 0.68 * (m_r + 0.3) - 1.95 * (c_u_g - 1.8) + 6.03 * (c_g_r - 0.9)
//   axis4 = -0.56 - 0.2 * (m_r + 0.3) + 0.12 * (c_u_g - 1.8) - 4.46 * (c_g_r - 0.9) + 22.1 * (c_r_i
//       - 0.4)
//   axis5 = -0.03 + 0.09 * (m_r + 0.3) - 0.63 * (c_u_g - 1.8) - 2.79 * (c_g_r - 0.9) - 2.3 * (c_r_i
//       - 0.4) + 20.3 * (c_i_z - 0.3)
//   distance = axis1 * axis1 + axis2 * axis2 + axis3 * axis3 + axis4 * axis4 + axis5 * axis5
#include <math.h>

static inline double annotate(
    double modelmag_u,  // modelMag_u: u-band magnitude
    double modelmag_g,  // modelMag_g: g-band magnitude
    double modelmag_r,  // modelMag_r: r-band magnitude
    double modelmag_i,  // modelMag_i: i-band magnitude
    double modelmag_z,  // modelMag_z: z-band magnitude
    double extinction_u,  // extinction_u: u-band extinction
    double extinction_g,  // extinction_g: g-band extinction
    double extinction_r,  // extinction_r: r-band extinction
    double extinction_i,  // extinction_i: i-band extinction
    double extinction_z  // extinction_z: z-band extinction
) {
    // The photometry
    const double dered_u = modelmag_u - extinction_u;
    const double dered_g = modelmag_g - extinction_g;
    const double dered_r = modelmag_r - extinction_r;
    const double dered_i = modelmag_i - extinction_i;
    const double dered_z = modelmag_z - extinction_z;

    // Terms of z_phot
    const double m_r = dered_r - 17.0;
    const double c_u_g = dered_u - dered_g;
    const double c_g_r = dered_g - dered_r;
    const double c_r_i = dered_r - dered_i;
    const double c_i_z = dered_i - dered_z;
    const double relation1 = -0.123 + 0.279 * c_r_i;
    const double relation2 = -0.156 * c_g_r + 0.394 * c_r_i;
    const double relation3 = -0.218 * c_g_r + 0.289 * c_r_i;
    const double relation4 = -0.743 * c_g_r + 1.42 * c_r_i;
    const double relation5 = 0.0123 * m_r;
    const double relation6 = -0.27 * c_g_r + 0.457 * c_r_i;
    const double relation7 = 0.205 - 0.0926 * c_u_g;
    const double weight1 = exp(-15.0 + 17.6 * c_g_r);
    const double weight2 = exp(25.0 * c_g_r - 55.2 * c_r_i);
    const double weight3 = exp(-4.8 * c_g_r + 9.28 * c_r_i);
    const double weight5 = exp(-23.8 + 71.6 * c_i_z);
    const double argument_5 = -2.76 * m_r - 11.8 * c_u_g + 18.8 * c_g_r;
    const double weight6 = exp(fmax(argument_5, -80.0));
    const double weight7 = exp(-7.56 * c_u_g + 15.2 * c_g_r);
    const double z_fit = 0.00771 * m_r + 0.252 * c_g_r - 0.197 * c_r_i - 0.128 * c_i_z
        + (weight1 * relation1 + weight2 * relation2 + weight3 * relation3 + relation4
          + weight5 * relation5 + weight6 * relation6 + weight7 * relation7) / (weight1 + weight2
          + weight3 + 1.0 + weight5 + weight6 + weight7);

    return z_fit;
}
