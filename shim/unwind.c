/* The formats are those of DWARF 4, section 6.4, and of the LSB's chapter on exception frames. */
#include "unwind.h"

#include "safe_read.h"

#if defined(__x86_64__)
enum { FRAME_POINTER = 6, STACK_POINTER = 7 };
#define ADDRESS_BITS (~0ULL)
#else
enum { FRAME_POINTER = 29, STACK_POINTER = 31 };
#define ADDRESS_BITS ((1ULL << 48) - 1) /* the rest is for pointer authentication */
#endif

/* Version 1, a relative pointer, a 4-byte count, and 4-byte offsets: what every linker writes. */
#define USUAL_HEADER 0x3B031B01
#define MOST_REMEMBERED 4

enum operation {
    DW_CFA_nop = 0x00,
    DW_CFA_advance_loc1 = 0x02,
    DW_CFA_advance_loc2 = 0x03,
    DW_CFA_advance_loc4 = 0x04,
    DW_CFA_offset_extended = 0x05,
    DW_CFA_restore_extended = 0x06,
    DW_CFA_remember_state = 0x0A,
    DW_CFA_restore_state = 0x0B,
    DW_CFA_def_cfa = 0x0C,
    DW_CFA_def_cfa_register = 0x0D,
    DW_CFA_def_cfa_offset = 0x0E,
    DW_CFA_AARCH64_negate_ra_state = 0x2D,
    DW_CFA_GNU_args_size = 0x2E,
    DW_CFA_advance_loc = 0x40, /* these three hold an operand in their low bits */
    DW_CFA_offset = 0x80,
    DW_CFA_restore = 0xC0,
};

/* The CFA, or canonical frame address, is the caller's stack pointer. A register is saved at an
 * offset from it; 0 means that it is not saved. */
struct row {
    uint64_t cfa_register, cfa_offset;
    int64_t return_address_offset, frame_pointer_offset;
};

struct table {
    uint64_t location, code_alignment, return_address_register;
    int64_t data_alignment;
    struct row row, remembered[MOST_REMEMBERED];
    size_t depth;
};

static uint32_t take_fixed(const uint8_t **at, size_t size)
{
    uint32_t number = 0;
    for (size_t i = 0; i < size; i++)
        number |= (uint32_t)(*at)[i] << 8 * i;
    *at += size;
    return number;
}

static int32_t word_at(const uint8_t *at)
{
    return (int32_t)take_fixed(&at, 4);
}

static uint64_t take_uleb128(const uint8_t **at)
{
    uint64_t number = 0;
    for (unsigned shift = 0, byte = 0x80; (byte & 0x80) && shift < 64; shift += 7) {
        byte = *(*at)++;
        number |= (uint64_t)(byte & 0x7F) << shift;
    }
    return number;
}

static void set_saved_offset(struct table *table, uint64_t number, uint64_t units)
{
    if (number == table->return_address_register)
        table->row.return_address_offset = (int64_t)units * table->data_alignment;
    else if (number == FRAME_POINTER)
        table->row.frame_pointer_offset = (int64_t)units * table->data_alignment;
}

static bool apply_instruction(struct table *table, const uint8_t **at)
{
    unsigned byte = *(*at)++, operation = byte & DW_CFA_restore ? byte & DW_CFA_restore : byte;
    uint64_t operand = byte & ~(unsigned)DW_CFA_restore;
    if (operation == DW_CFA_offset_extended || operation == DW_CFA_restore_extended)
        operand = take_uleb128(at);
    switch (operation) {
    case DW_CFA_advance_loc1:
    case DW_CFA_advance_loc2:
    case DW_CFA_advance_loc4:
        table->location +=
            take_fixed(at, 1U << (operation - DW_CFA_advance_loc1)) * table->code_alignment;
        return true;
    case DW_CFA_advance_loc:
        table->location += operand * table->code_alignment;
        return true;
    case DW_CFA_offset:
    case DW_CFA_offset_extended:
        set_saved_offset(table, operand, take_uleb128(at));
        return true;
    case DW_CFA_restore:
    case DW_CFA_restore_extended:
        set_saved_offset(table, operand, 0);
        return true;
    case DW_CFA_remember_state:
        table->remembered[table->depth++ % MOST_REMEMBERED] = table->row;
        return table->depth <= MOST_REMEMBERED;
    case DW_CFA_restore_state:
        table->row = table->remembered[--table->depth % MOST_REMEMBERED];
        return table->depth < MOST_REMEMBERED;
    case DW_CFA_def_cfa:
        table->row.cfa_register = take_uleb128(at);
        table->row.cfa_offset = take_uleb128(at);
        return true;
    case DW_CFA_def_cfa_register:
        table->row.cfa_register = take_uleb128(at);
        return true;
    case DW_CFA_def_cfa_offset:
        table->row.cfa_offset = take_uleb128(at);
        return true;
    case DW_CFA_GNU_args_size:
        take_uleb128(at);
        return true;
    default:
        return operation == DW_CFA_nop || operation == DW_CFA_AARCH64_negate_ra_state;
    }
}

/* Runs the instructions of a CIE or an FDE, up to `address`. `at` points to the length of its
 * augmentation data, which the instructions follow. */
static bool apply_entry(struct table *table, const uint8_t *entry, const uint8_t *at,
                        uint64_t address)
{
    uint64_t skipped = take_uleb128(&at);
    for (at += skipped; at < entry + 4 + word_at(entry) && table->location <= address;)
        if (!apply_instruction(table, &at))
            return false;
    return true;
}

/* A binary search in .eh_frame_hdr for the frame description entry of the function that has the
 * address. `start` gets the address of that function. */
static const uint8_t *find_fde(uint64_t address, const uint8_t *header, uint64_t *start)
{
    const uint8_t *pairs = header + 12;
    size_t low = 0, high = word_at(header) == USUAL_HEADER ? (uint32_t)word_at(header + 8) : 0;
    if (!high)
        return NULL;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *((uint64_t)(header + word_at(pairs + 8 * middle)) <= address ? &low : &high) = middle;
    }
    const uint8_t *fde = header + word_at(pairs + 8 * low + 4);
    *start = (uint64_t)(header + word_at(pairs + 8 * low));
    bool has_short_fields = (uint64_t)(fde + 8 + word_at(fde + 8)) == *start;
    return has_short_fields && address - *start < (uint32_t)word_at(fde + 12) ? fde : NULL;
}

/* Computes the unwind table's row for the address: first the CIE's instructions, then the FDE's. */
static bool find_row(struct table *table, uint64_t address, const uint8_t *header)
{
    const uint8_t *fde = find_fde(address, header, &table->location);
    if (!fde)
        return false;
    const uint8_t *cie = fde + 4 - word_at(fde + 4), *at = cie + 9;
    if (*at != 'z')
        return false;
    while (*at++)
        continue;
    table->code_alignment = take_uleb128(&at);
    table->data_alignment = (int64_t)take_uleb128(&at) - 0x80; /* one byte, and negative */
    table->return_address_register = take_uleb128(&at);
    return apply_entry(table, cie, at, address) && apply_entry(table, fde, fde + 16, address);
}

bool step_to_caller(long memory, struct frame *frame, const uint8_t *header)
{
    struct table table = {0};
    const struct row *row = &table.row;
    if (!find_row(&table, frame->address - 1, header) || !row->return_address_offset ||
        (row->cfa_register != STACK_POINTER && row->cfa_register != FRAME_POINTER))
        return false;
    const char *cfa = (const char *)(row->cfa_register == STACK_POINTER ? frame->stack_pointer
                                                                        : frame->frame_pointer) +
                      row->cfa_offset;
    frame->stack_pointer = (uint64_t)cfa;
    bool is_read =
        memory_read(memory, &frame->address, cfa + row->return_address_offset, sizeof(uint64_t)) &&
        (!row->frame_pointer_offset ||
         memory_read(memory, &frame->frame_pointer, cfa + row->frame_pointer_offset,
                     sizeof(uint64_t)));
    frame->address &= ADDRESS_BITS;
    return is_read;
}
