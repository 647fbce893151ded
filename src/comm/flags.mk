# MPI is loaded when a launcher is found, so a build needs only its header. MPI names the families
# to support, of those that are installed.
ifneq ($(origin MPI),file)
MPI := openmpi mpich
endif
mpi_header = $(firstword $(wildcard $(patsubst -I%,%/mpi.h,$(filter -I%,$(shell \
	$(PKG_CONFIG) --cflags-only-I $(1) 2>/dev/null)))))
OPENMPI_HEADER ?= $(call mpi_header,ompi-c)
MPICH_HEADER ?= $(call mpi_header,mpich)
MPI_CPPFLAGS := $(strip \
	$(if $(filter openmpi,$(MPI)),$(patsubst %,-DTS_OPEN_MPI_HEADER=\"%\",$(OPENMPI_HEADER))) \
	$(if $(filter mpich,$(MPI)),$(foreach header,$(MPICH_HEADER), \
		-DTS_MPICH_HEADER=\"$(header)\" -idirafter $(dir $(header)))))

# The stamp's name changes with the choice, and when an MPI is installed.
MPI_STAMP := $(BUILD)/gen/mpi-$(firstword $(shell echo '$(MPI_CPPFLAGS)' | cksum))
MPI_OBJECTS := $(BUILD)/obj/src/comm/open_mpi.o $(BUILD)/obj/src/comm/mpich.o
$(MPI_OBJECTS): TS_CPPFLAGS += $(MPI_CPPFLAGS)
$(MPI_OBJECTS): $(MPI_STAMP)
$(MPI_STAMP):
	@mkdir -p $(@D) && rm -f $(@D)/mpi-* && touch $@
