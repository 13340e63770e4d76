# cython: cdivision=True
"""The simulated stack's loop over samples. It shares no code with the fitted physics, on purpose."""

from libc.math cimport asinh, ceil, exp, expm1, fmax, fmin, log, pow, sqrt

cdef double FARADAY = 96485.33, GAS = 8.314463, ATM = 101325.0


cdef struct Design:
    double cells, area_cm2, exchange_a_cm2, transfer, activation_j_mol, crossover_a_cm2, membrane_cm
    double contact_ohm_cm2, limit_a_cm2, transport_v, oxide_v, flooding, heating_k_cm2_w, duct_pa_s_mol
    double blower_s, manifold_s, membrane_s, liquid_s, thermal_s, oxide_s


cdef struct Command:
    double current, air_flow, coolant_temperature, cathode_pressure, anode_pressure
    double cathode_dew_point, anode_dew_point, activity, resistance, reversible_loss_v


cdef struct State:
    double cell_v, temperature, cathode_pressure, inlet_pressure, air_flow
    double oxygen, water, liquid, oxide


STATE_SIZE = sizeof(State) // sizeof(double)


cdef inline void relax(double* value, double target, double time_constants) noexcept nogil:
    """An exact first-order lag, stable at any step."""
    value[0] -= (target - value[0]) * expm1(-time_constants)


cdef inline double vapour_pa(double kelvin) noexcept nogil:
    return 610.94 * exp(17.625 * (kelvin - 273.15) / (kelvin - 30.11))  # Magnus


cdef void move_gas(const Design* d, const Command* c, State* s, double dt) noexcept nogil:
    relax(&s.air_flow, fmax(c.air_flow, 1e-6), dt / d.blower_s)
    # Air that the back-pressure valve has not yet let out fills the manifold.
    cdef double surplus_pa = 2.0 * d.duct_pa_s_mol * (c.air_flow - s.air_flow)
    relax(&s.cathode_pressure, fmax(c.cathode_pressure + surplus_pa, 0.5 * ATM), dt / d.manifold_s)
    s.inlet_pressure = s.cathode_pressure + d.duct_pa_s_mol * s.air_flow * (1.0 + 0.6 * s.liquid)
    cdef double used = fmin(d.cells * c.current / (4.0 * FARADAY), 0.21 * s.air_flow)
    cdef double channel_mol = 0.03e-6 * d.cells * d.area_cm2 * 2.0 * s.cathode_pressure / (GAS * s.temperature)
    relax(&s.oxygen, (0.21 * s.air_flow - used) / (s.air_flow - used), dt * (s.air_flow + used) / channel_mol)


cdef double move_water(const Design* d, const Command* c, State* s, double dt) noexcept nogil:
    """Returns the cathode's mean vapour pressure."""
    cdef double saturated = vapour_pa(s.temperature), pressure = s.cathode_pressure
    cdef double inlet = fmin(vapour_pa(c.cathode_dew_point), 0.8 * pressure)
    cdef double flow = s.air_flow * inlet / (pressure - inlet) + 0.8 * d.cells * c.current / (2.0 * FARADAY)
    cdef double outlet = pressure * flow / (flow + s.air_flow)
    cdef double cathode = fmin((0.3 * inlet + 0.7 * outlet) / saturated, 1.0)
    cdef double anode = fmin(vapour_pa(c.anode_dew_point) / saturated, 1.0)
    cdef double a = 0.7 * cathode + 0.3 * anode
    cdef double uptake = 0.3 + a * (10.8 + a * (-16.0 + 14.1 * a)) + 9.0 * s.liquid  # Hinatsu's isotherm
    relax(&s.water, uptake, dt / d.membrane_s * (1.0 if uptake > s.water else 0.5))
    cdef double excess = fmax(outlet / saturated - 0.8, 0.0) * c.current / d.area_cm2
    relax(&s.liquid, excess / (1.0 + excess), dt / d.liquid_s)
    return cathode * saturated


cdef void advance_state(const Design* d, const Command* c, State* s, double dt) noexcept nogil:
    cdef double density = c.current / d.area_cm2
    cdef double heat_w_cm2 = density * (1.25 - s.cell_v)
    relax(&s.temperature, c.coolant_temperature + d.heating_k_cm2_w * heat_w_cm2, dt / d.thermal_s)
    move_gas(d, c, s, dt)
    cdef double vapour = move_water(d, c, s, dt)

    cdef double kelvin = s.temperature, thermal_v = GAS * kelvin / FARADAY
    cdef double dry_atm = fmax(0.5 * (s.cathode_pressure + s.inlet_pressure) - vapour, 1e3) / ATM
    cdef double oxygen_atm = dry_atm * (0.06 + 0.71 * s.oxygen)
    cdef double hydrogen_atm = fmax(c.anode_pressure - vapour_pa(c.anode_dew_point), 1e3) / ATM
    cdef double nernst = 1.229 - 8.46e-4 * (kelvin - 298.15) + 0.5 * thermal_v * log(hydrogen_atm * sqrt(oxygen_atm))
    cdef double exchange = (
        d.exchange_a_cm2 * c.activity * pow(oxygen_atm / 0.3, 0.6)
        * exp(d.activation_j_mol / GAS * (1.0 / 343.15 - 1.0 / kelvin))
    )
    cdef double activation = thermal_v / d.transfer * asinh((density + d.crossover_a_cm2) / (2.0 * exchange))
    cdef double conductivity = (0.004 + 0.0016 * pow(s.water, 1.5)) * exp(1500.0 * (1.0 / 343.15 - 1.0 / kelvin))
    cdef double ohmic = density * c.resistance * (d.membrane_cm / conductivity + d.contact_ohm_cm2)
    cdef double limit = (
        d.limit_a_cm2 * sqrt(oxygen_atm / 0.3) * (1.0 - d.flooding * s.liquid) * (1.0 - exp(-s.oxygen / 0.09))
    )
    cdef double load = density / fmax(limit, 1e-6)
    cdef double transport = d.transport_v * load * (load + 0.5) * (1.0 + pow(load, 4.0))
    cdef double bare_v = nernst - activation - ohmic - transport - c.reversible_loss_v
    # Platinum oxide grows at high potential and goes slowly at low: the recovery after a downward step.
    cdef double cover = 1.0 / (1.0 + exp((0.76 - bare_v) / 0.06))
    relax(&s.oxide, cover, dt / d.oxide_s * (0.6 if cover > s.oxide else 1.0))
    s.cell_v = fmax(bare_v - d.oxide_v * s.oxide, 0.0)


def advance(dict design, double[::1] state, const double[:, ::1] commands, double period_s, double[:, ::1] states):
    """Hold each row of `commands` for one period, and record the state at its end."""
    cdef Design d = design
    if (state.shape[0] != STATE_SIZE or states.shape[1] != STATE_SIZE or states.shape[0] != commands.shape[0]
            or commands.shape[1] * sizeof(double) != sizeof(Command)):
        raise ValueError("the arrays do not have the plant's shapes")
    cdef int substeps = <int>fmin(ceil(period_s), 4.0), substep
    cdef Py_ssize_t row
    cdef State* s = <State*>&state[0]
    with nogil:
        for row in range(commands.shape[0]):
            for substep in range(substeps):
                advance_state(&d, <const Command*>&commands[row, 0], s, period_s / substeps)
            (<State*>&states[row, 0])[0] = s[0]
