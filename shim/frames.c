/* The formats are those of DWARF 4, section 6.4, and of the LSB's chapter on exception frames. */
#include "frames.h"

#include "memory.h"

#if defined(__x86_64__)
enum { FRAME_POINTER = 6, STACK_POINTER = 7 };
#define ADDRESS_BITS (~0ULL)
#else
enum { FRAME_POINTER = 29, STACK_POINTER = 31 };
#define ADDRESS_BITS ((1ULL << 48) - 1) /* the rest is a signature */
#endif

/* Version 1, a relative pointer, a 4-byte count, and 4-byte offsets: what every linker writes. */
#define USUAL_INDEX 0x3B031B01
#define MOST_REMEMBERED 4

enum operation {
    NOTHING = 0x00,
    ADVANCE_1 = 0x02,
    ADVANCE_2 = 0x03,
    ADVANCE_4 = 0x04,
    SAVED_AT_EXTENDED = 0x05,
    RESTORE_EXTENDED = 0x06,
    REMEMBER_STATE = 0x0A,
    RESTORE_STATE = 0x0B,
    SET_BASE = 0x0C,
    SET_BASE_REGISTER = 0x0D,
    SET_BASE_OFFSET = 0x0E,
    SIGN_ADDRESS = 0x2D,
    ARGUMENTS_SIZE = 0x2E,
    ADVANCE = 0x40, /* these three hold an operand in their low bits */
    SAVED_AT = 0x80,
    RESTORE = 0xC0,
};

/* The base is the caller's stack pointer. A place is an offset from it; 0 if not saved. */
struct row {
    uint64_t base_register, base_offset;
    int64_t address_place, frame_pointer_place;
};

struct table {
    uint64_t location, code_unit, address_register;
    int64_t data_unit;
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

static uint64_t take_number(const uint8_t **at)
{
    uint64_t number = 0;
    for (unsigned shift = 0, byte = 0x80; (byte & 0x80) && shift < 64; shift += 7) {
        byte = *(*at)++;
        number |= (uint64_t)(byte & 0x7F) << shift;
    }
    return number;
}

static void set_place(struct table *table, uint64_t number, uint64_t units)
{
    if (number == table->address_register)
        table->row.address_place = (int64_t)units * table->data_unit;
    else if (number == FRAME_POINTER)
        table->row.frame_pointer_place = (int64_t)units * table->data_unit;
}

static bool apply(struct table *table, const uint8_t **at)
{
    unsigned byte = *(*at)++, operation = byte & RESTORE ? byte & RESTORE : byte;
    uint64_t operand = byte & ~(unsigned)RESTORE;
    if (operation == SAVED_AT_EXTENDED || operation == RESTORE_EXTENDED)
        operand = take_number(at);
    switch (operation) {
    case ADVANCE_1:
    case ADVANCE_2:
    case ADVANCE_4:
        table->location += take_fixed(at, 1U << (operation - ADVANCE_1)) * table->code_unit;
        return true;
    case ADVANCE:
        table->location += operand * table->code_unit;
        return true;
    case SAVED_AT:
    case SAVED_AT_EXTENDED:
        set_place(table, operand, take_number(at));
        return true;
    case RESTORE:
    case RESTORE_EXTENDED:
        set_place(table, operand, 0);
        return true;
    case REMEMBER_STATE:
        table->remembered[table->depth++ % MOST_REMEMBERED] = table->row;
        return table->depth <= MOST_REMEMBERED;
    case RESTORE_STATE:
        table->row = table->remembered[--table->depth % MOST_REMEMBERED];
        return table->depth < MOST_REMEMBERED;
    case SET_BASE:
        table->row.base_register = take_number(at);
        table->row.base_offset = take_number(at);
        return true;
    case SET_BASE_REGISTER:
        table->row.base_register = take_number(at);
        return true;
    case SET_BASE_OFFSET:
        table->row.base_offset = take_number(at);
        return true;
    case ARGUMENTS_SIZE:
        take_number(at);
        return true;
    default:
        return operation == NOTHING || operation == SIGN_ADDRESS;
    }
}

/* `at` is the length of the entry's augmentation, which its instructions follow. */
static bool apply_entry(struct table *table, const uint8_t *entry, const uint8_t *at,
                        uint64_t address)
{
    uint64_t skipped = take_number(&at);
    for (at += skipped; at < entry + 4 + word_at(entry) && table->location <= address;)
        if (!apply(table, &at))
            return false;
    return true;
}

static const uint8_t *description_of(uint64_t address, const uint8_t *index, uint64_t *start)
{
    const uint8_t *pairs = index + 12;
    size_t low = 0, high = word_at(index) == USUAL_INDEX ? (uint32_t)word_at(index + 8) : 0;
    if (!high)
        return NULL;
    while (high - low > 1) {
        size_t middle = (low + high) / 2;
        *((uint64_t)(index + word_at(pairs + 8 * middle)) <= address ? &low : &high) = middle;
    }
    const uint8_t *description = index + word_at(pairs + 8 * low + 4);
    *start = (uint64_t)(index + word_at(pairs + 8 * low));
    bool has_short_fields = (uint64_t)(description + 8 + word_at(description + 8)) == *start;
    return has_short_fields && address - *start < (uint32_t)word_at(description + 12) ? description
                                                                                      : NULL;
}

static bool find_row(struct table *table, uint64_t address, const uint8_t *index)
{
    const uint8_t *description = description_of(address, index, &table->location);
    if (!description)
        return false;
    const uint8_t *common = description + 4 - word_at(description + 4), *at = common + 9;
    if (*at != 'z')
        return false;
    while (*at++)
        continue;
    table->code_unit = take_number(&at);
    table->data_unit = (int64_t)take_number(&at) - 0x80; /* one byte, and negative */
    table->address_register = take_number(&at);
    return apply_entry(table, common, at, address) &&
           apply_entry(table, description, description + 16, address);
}

bool step_to_caller(long memory, struct frame *frame, const uint8_t *index)
{
    struct table table = {0};
    const struct row *row = &table.row;
    if (!find_row(&table, frame->address - 1, index) || !row->address_place ||
        (row->base_register != STACK_POINTER && row->base_register != FRAME_POINTER))
        return false;
    const char *base = (const char *)(row->base_register == STACK_POINTER ? frame->stack_pointer
                                                                          : frame->frame_pointer) +
                       row->base_offset;
    frame->stack_pointer = (uint64_t)base;
    bool is_read =
        memory_read(memory, &frame->address, base + row->address_place, sizeof(uint64_t)) &&
        (!row->frame_pointer_place ||
         memory_read(memory, &frame->frame_pointer, base + row->frame_pointer_place,
                     sizeof(uint64_t)));
    frame->address &= ADDRESS_BITS;
    return is_read;
}
