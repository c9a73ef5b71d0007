#include "runtime/binary.h"

#include <fcntl.h>
#include <link.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/array.h"

enum {
    SCRIPT_LINE_BYTES = 256, /* as much as Linux reads */
    DYNAMIC_ENTRY_LIMIT = 4096,
};

typedef ElfW(Ehdr) file_header;
typedef ElfW(Phdr) segment_header;
typedef ElfW(Dyn) dynamic_entry;

/* The linker's name for this program's own header. */
extern const file_header OWN_HEADER __asm__("__ehdr_start") __attribute__((visibility("hidden")));

struct traits {
    bool is_dynamic, is_pie, has_soname;
};

static const char *machine_name(unsigned machine)
{
    static const struct {
        unsigned machine;
        const char *name;
    } NAMES[] = {
        {EM_X86_64, "x86-64"}, {EM_AARCH64, "AArch64"}, {EM_386, "x86"},    {EM_ARM, "Arm"},
        {EM_PPC64, "POWER"},   {EM_RISCV, "RISC-V"},    {EM_S390, "IBM Z"},
    };

    for (size_t i = 0; i < ARRAY_LENGTH(NAMES); i++)
        if (NAMES[i].machine == machine)
            return NAMES[i].name;
    return "unknown";
}

static int check_header(const file_header *header, struct error *error)
{
    bool is_swapped = header->e_ident[EI_DATA] != OWN_HEADER.e_ident[EI_DATA];
    unsigned machine = is_swapped ? __builtin_bswap16(header->e_machine) : header->e_machine;
    unsigned class = header->e_ident[EI_CLASS];

    if (class != ELFCLASS32 && class != ELFCLASS64)
        return error_set(error, "its ELF header is damaged");
    if (is_swapped || class != OWN_HEADER.e_ident[EI_CLASS] || machine != OWN_HEADER.e_machine)
        return error_set(error, "it is for another architecture (%s, %d-bit); this host is %s",
                         machine_name(machine), class == ELFCLASS32 ? 32 : 64,
                         machine_name(OWN_HEADER.e_machine));
    if (header->e_type != ET_EXEC && header->e_type != ET_DYN)
        return error_set(error, "it is an object file or a core dump, not a program or library");
    if (header->e_phentsize != sizeof(segment_header) || header->e_phnum == 0)
        return error_set(error, "its ELF header is damaged");
    return 0;
}

static bool read_at(int fd, void *data, size_t bytes, uint64_t offset)
{
    return pread(fd, data, bytes, (off_t)offset) == (ssize_t)bytes;
}

static void read_dynamic(int fd, const segment_header *segment, struct binary *binary,
                         struct traits *traits)
{
    size_t count = MIN(segment->p_filesz / sizeof(dynamic_entry), DYNAMIC_ENTRY_LIMIT);
    dynamic_entry entry;

    traits->is_dynamic = true;
    for (size_t i = 0; i < count; i++) {
        if (!read_at(fd, &entry, sizeof entry, segment->p_offset + i * sizeof entry) ||
            entry.d_tag == DT_NULL)
            break;
        traits->is_pie |= entry.d_tag == DT_FLAGS_1 && (entry.d_un.d_val & DF_1_PIE);
        traits->has_soname |= entry.d_tag == DT_SONAME;
        binary->has_auditor |= entry.d_tag == DT_AUDIT || entry.d_tag == DT_DEPAUDIT;
    }
}

static int read_elf(int fd, uint64_t file_bytes, struct binary *binary, struct error *error)
{
    struct traits traits = {0};
    segment_header segment;
    file_header header;

    if (!read_at(fd, &header, sizeof header, 0))
        return error_set(error, "it is truncated");
    if (check_header(&header, error) < 0)
        return -1;
    for (size_t i = 0; i < header.e_phnum; i++) {
        if (!read_at(fd, &segment, sizeof segment, header.e_phoff + i * sizeof segment) ||
            (segment.p_filesz > 0 &&
             (segment.p_offset > file_bytes || segment.p_filesz > file_bytes - segment.p_offset)))
            return error_set(error, "it is truncated");
        if (segment.p_type == PT_DYNAMIC)
            read_dynamic(fd, &segment, binary, &traits);
        if (segment.p_type == PT_INTERP &&
            (segment.p_filesz >= sizeof binary->interpreter ||
             !read_at(fd, binary->interpreter, segment.p_filesz, segment.p_offset)))
            return error_set(error, "the name of its loader is damaged");
    }
    /* A few libraries can also be run, and old linkers do not mark a PIE. */
    if (header.e_type == ET_DYN && traits.is_dynamic && !traits.is_pie &&
        (traits.has_soname || !*binary->interpreter))
        binary->kind = BINARY_LIBRARY;
    else
        binary->kind = *binary->interpreter ? BINARY_PROGRAM : BINARY_STATIC;
    return 0;
}

static int identify(int fd, struct binary *binary, struct error *error)
{
    char start[SCRIPT_LINE_BYTES + 1] = "";
    struct stat status;

    if (fstat(fd, &status) < 0)
        return error_errno(error, "cannot examine it");
    if (!S_ISREG(status.st_mode))
        return error_set(error, "it is %s", S_ISDIR(status.st_mode) ? "a folder" : "no plain file");
    if (status.st_size == 0)
        return error_set(error, "it is empty");
    if (read(fd, start, SCRIPT_LINE_BYTES) < 0)
        return error_errno(error, "cannot read it");
    if (memcmp(start, ELFMAG, SELFMAG) == 0)
        return read_elf(fd, (uint64_t)status.st_size, binary, error);
    if (strncmp(start, "#!", 2) != 0)
        return error_set(error, "it is neither an ELF file nor a script that begins with #!");
    binary->kind = BINARY_SCRIPT;
    memcpy(binary->interpreter, start + 2, strcspn(start + 2, "\n"));
    return 0;
}

int binary_read(const char *path, struct binary *binary, struct error *error)
{
    /* Opening a pipe must not wait for a writer. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);

    *binary = (struct binary){BINARY_UNUSABLE};
    if (fd < 0)
        return error_errno(error, "%.512s", path);

    int result = identify(fd, binary, error);
    close(fd);
    return result < 0 ? error_prefix(error, "%.512s", path) : 0;
}
