/* Writes tests/inputs/trial.sas7bdat and its catalogue, which no Python library can.
   cc sas_files.c -lreadstat && ./a.out, with ReadStat's development files. */
#include <readstat.h>
#include <stdio.h>

static ssize_t put(const void *bytes, size_t count, void *file) {
    return fwrite(bytes, 1, count, file);
}

int main(void) {
    readstat_writer_t *writer = readstat_writer_init();
    FILE *file = fopen("trial.sas7bdat", "wb");
    readstat_set_data_writer(writer, put);
    readstat_variable_t *arm = readstat_add_variable(writer, "ARM", READSTAT_TYPE_DOUBLE, 8);
    readstat_variable_t *u = readstat_add_variable(writer, "u", READSTAT_TYPE_DOUBLE, 8);
    readstat_variable_set_format(arm, "ARMF");
    readstat_begin_writing_sas7bdat(writer, file, 12);
    for (int i = 0; i < 12; i++) {
        readstat_begin_row(writer);
        readstat_insert_double_value(writer, arm, 1 + i / 6);
        if (i == 0)
            readstat_insert_tagged_missing_value(writer, u, 'A');
        else
            readstat_insert_double_value(writer, u, i + 0.5);
        readstat_end_row(writer);
    }
    readstat_end_writing(writer);
    fclose(file);

    writer = readstat_writer_init();
    file = fopen("trial.sas7bcat", "wb");
    readstat_set_data_writer(writer, put);
    readstat_label_set_t *labels = readstat_add_label_set(writer, READSTAT_TYPE_DOUBLE, "ARMF");
    readstat_label_double_value(labels, 1, "placebo");
    readstat_label_double_value(labels, 2, "active");
    readstat_begin_writing_sas7bcat(writer, file);
    readstat_end_writing(writer);
    return fclose(file);
}
