enum { PIECE_TERMS = 8 };

/* A ts_correlation_table, whose pieces lie in `room`. */
typedef struct {
    i64 pieces, first, count, piece_bits, dimension;
} correlations;

TS_FUNCTION f64 correlation(TS_GLOBAL char *room, correlations table, f64 squared)
{
    const u64 bits = (u64)ts_f64_bits(squared);
    i64 index = (i64)(bits >> (52 - table.piece_bits)) - table.first;
    index = index < 0 ? 0 : index < table.count ? index : table.count - 1;
    TS_GLOBAL const f64 *piece = TS_AT(f64, room, table.pieces) + index * PIECE_TERMS;
    const f64 t =
        ts_f64_from_bits(bits << (12 + table.piece_bits) >> 12 | 0x3ff0000000000000) - 1.5;
    f64 value = 0;
    TS_UNROLL for (int term = PIECE_TERMS - 1; term >= 0; term--) value = value * t + piece[term];
    return value;
}
