"""Files as the search programs write them."""

import csv

INF = """\
 Data file name without suffix          =  {root}
 Telescope used                         =  Parkes
 J2000 Right Ascension (hh:mm:ss.ssss)  =  18:00:00.0000
 J2000 Declination     (dd:mm:ss.ssss)  =  -00:30:00.0000
 Epoch of observation (MJD)             =  60000.250000000000000
 Barycentered?           (1 yes, 0 no)  =  {barycentred}
 Number of bins in the time series      =  1000000
 Width of each time series bin (sec)    =  0.001
 Any breaks in the data? (1 yes, 0 no)  =  1
 On/Off bin pair #  1                   =  0          , {last_bin}
 On/Off bin pair #  2                   =  999999     , 999999
 Dispersion measure (cm-3 pc)           =  {dm}
 Central freq of low channel (MHz)      =  1202
 Total bandwidth (MHz)                  =  400
 Number of channels                     =  100
 Channel bandwidth (MHz)                =  4
"""


def inf_text(root="beam_DM30.00", dm=30, barycentred=0, last_bin=999_999):
    """1,000 s with the padding that follows `last_bin`."""
    return INF.format(root=root, dm=dm, barycentred=barycentred, last_bin=last_bin)


def accel_text(rows, jerk=False, powers=(1.11,), **inf):
    """Each row is power, harmonics, and the texts of r, z and perhaps w.

    `powers` are those of all the rows' harmonics in turn.
    """
    w_title = "FFT 'w'" if jerk else ""
    lines = [
        f"        Summed  Coherent  Num  Period  Frequency  FFT 'r'  Freq Deriv  FFT 'z' {w_title}",
        "Cand  Sigma  Power    Power    Harm   (ms)   (Hz)   (bin)   (Hz/s)   (bins)   Notes",
        "-" * 120,
    ]
    for power, harmonics, r, *derivatives in rows:
        spin = f"9.0(1)  111.1(2)  {r}  0.0(9)x10^-5  {'  '.join(derivatives)}"
        lines.append(f"1000  3.00  {power}  50.0  {harmonics}  {spin}  0.0(1.9)x10^3  SL H3 J1-2")
    harmonic_table = "Cand   Harm  Sigma      Loc Pow         Power\n-----\n" + "".join(
        f"       1     0.60   0.0(1.1)x10^-1     {power}    15780.37(34){' ' * 100}\n"
        for power in powers
    )
    return "\n".join(lines) + f"\n\n\n{harmonic_table}\n\n{inf_text(**inf)}"


def overview_text(rows, size=0, nsamples=1_000_000, more=""):
    """Each row is period, DM, acceleration and S/N. A sample is 1 ms."""
    candidates = "".join(
        f"<candidate id='{number}'><period>{period}</period><opt_period>0</opt_period><dm>{dm}</dm>"
        f"<acc>{acc}</acc><nh>2</nh><snr>{snr}</snr><folded_snr>0</folded_snr></candidate>\n"
        for number, (period, dm, acc, snr) in enumerate(rows)
    )
    return f"""<?xml version='1.0' encoding='ISO-8859-1'?>
<peasoup_search>
<misc_info><utc_datetime>2025-03-01-10:00</utc_datetime></misc_info>
<header_parameters><source_name>A & B</source_name><src_raj>51359.43</src_raj>
<src_dej>-3000</src_dej><tstart>60000.25</tstart><tsamp>0.001</tsamp><period>0</period>
<fch1>1598</fch1><foff>-4</foff><nchans>100</nchans><telescope_id>64</telescope_id>
<barycentric>0</barycentric><nsamples>{nsamples}</nsamples></header_parameters>
<search_parameters><infilename>/raw/cfbf00007.fil</infilename><size>{size}</size></search_parameters>
{more}
<candidates>
{candidates}</candidates>
</peasoup_search>
"""


def row(frequency, dm, snr, beam=0, mjd=60000.25, **more):
    """A row of a table of candidates. Beams are 0.5 degrees apart."""
    place = {"beam": f"beam{beam}", "ra": 270, "dec": -20 + beam / 2, "mjd": mjd, "tobs": 600}
    band = {"low_mhz": 1200, "high_mhz": 1600, "telescope": "Parkes", "frame": "topocentric"}
    return {"f0": frequency, "f1": 0, "dm": dm, "snr": snr, "duty": 0.1} | place | band | more


def write_rows(path, rows):
    with path.open("w", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return path
