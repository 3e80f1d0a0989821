CREATE SCHEMA sales;
CREATE TABLE public.piecewise_deleted_5cce667e5f7e20e4 (
    id text NOT NULL,
    seq text
);
CREATE TABLE public.piecewise_loads (
    target text NOT NULL,
    id text NOT NULL,
    file_name text NOT NULL,
    turn bigint NOT NULL,
    state text NOT NULL,
    stamp text NOT NULL,
    digest text NOT NULL,
    size bigint NOT NULL,
    modified bigint NOT NULL,
    good_rows bigint NOT NULL,
    bad_rows bigint NOT NULL,
    rejects text NOT NULL,
    loaded_at text NOT NULL,
    version integer NOT NULL
);
CREATE TABLE sales.t (
    id text NOT NULL,
    seq text,
    op text,
    "FileName" text
);
INSERT INTO public.piecewise_deleted_5cce667e5f7e20e4 VALUES ('2', '5');
INSERT INTO public.piecewise_loads VALUES ('sales.t', '74d25b4854af62f8c8a63282', '/in/d.csv', 1, 'kept', '22:1798864085119171681:1798864085119171681:10723721', 'xxh64:b2154e08bc326a78', 22, 1798864085119171681, 2, 0, '', '2027-01-02T04:28:16Z', 1);
INSERT INTO sales.t VALUES ('1', '5', 'I', '/in/d.csv');
ALTER TABLE ONLY public.piecewise_deleted_5cce667e5f7e20e4
    ADD CONSTRAINT piecewise_deleted_5cce667e5f7e20e4_pkey PRIMARY KEY (id);
ALTER TABLE ONLY public.piecewise_loads
    ADD CONSTRAINT piecewise_loads_pkey PRIMARY KEY (target, id);
ALTER TABLE ONLY sales.t
    ADD CONSTRAINT t_pkey PRIMARY KEY (id);
CREATE INDEX piecewise_loads_by_name ON public.piecewise_loads USING btree (target, file_name, turn);
